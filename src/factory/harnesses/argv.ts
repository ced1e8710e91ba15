import { basename } from 'node:path'

/** The spellings of one option that takes a value. */
export interface OptionNames {
  long: string
  short?: string
}

/** Returns a predicate that matches a path to the program `name`. */
export const createProgramMatcher =
  (name: string) =>
  (program: string): boolean =>
    basename(program).replace(/\.exe$/, '') === name

/** Creates the functions that read and edit the options of the program that `matchesProgram` recognizes. */
export function createOptionEditor(matchesProgram: (program: string) => boolean) {
  /**
   * Returns the index of the program in `argv`, or -1. Behind a wrapper the last match counts, because the wrapper's
   * arguments may include a user or directory of the same name.
   */
  const findProgramIndex = (argv: readonly string[]): number =>
    matchesProgram(argv[0] ?? '') ? 0 : argv.findLastIndex(matchesProgram)

  /**
   * Returns the index of the program's own `--`, after which arguments are the prompt, or `argv.length`. An earlier `--`
   * belongs to a wrapper, as in `runuser -u agent -- claude`.
   */
  function findEndOfOptions(argv: readonly string[]): number {
    const programIndex = findProgramIndex(argv)
    const separatorIndex = programIndex < 0 ? -1 : argv.indexOf('--', programIndex)
    return separatorIndex < 0 ? argv.length : separatorIndex
  }

  /** Removes every occurrence of an option. `index` is the position in `rest` of the last one, or the end of options. */
  function extractOption(argv: readonly string[], { long, short }: OptionNames) {
    const [programIndex, end] = [findProgramIndex(argv), findEndOfOptions(argv)]
    const rest = argv.slice(0, 1)
    const values: string[] = []
    let lastIndex: number | undefined
    for (let index = 1; index < end; index++) {
      const argument = argv[index] ?? ''
      // A wrapper has short options of its own, as in `docker run -m 2g`.
      const isShort = short !== undefined && index > programIndex && argument.startsWith(short)
      if (argument === long || (isShort && argument === short)) values.push(++index < end ? (argv[index] ?? '') : '')
      else if (argument.startsWith(`${long}=`)) values.push(argument.slice(long.length + 1))
      else if (isShort) values.push(argument.slice(short.length).replace(/^=/, ''))
      else {
        rest.push(argument)
        continue
      }
      lastIndex = rest.length
    }
    return { values, index: lastIndex ?? rest.length, rest: [...rest, ...argv.slice(end)] }
  }

  return {
    extractOption,
    /** Returns the value of the option's last occurrence, or `''`. */
    getOption: (argv: readonly string[], names: OptionNames): string => extractOption(argv, names).values.at(-1) ?? '',
    /** Returns `argv` with exactly one occurrence of the option, at the position of the last one. */
    setOption(argv: readonly string[], names: OptionNames, value: string): string[] {
      const { rest, index } = extractOption(argv, names)
      return rest.toSpliced(index, 0, names.long, value)
    },
    /** Returns the first of `longNames` that the program is given, with or without a value. */
    findOption(argv: readonly string[], longNames: readonly string[]): string | undefined {
      const options = argv.slice(Math.max(findProgramIndex(argv), 0) + 1, findEndOfOptions(argv))
      return longNames.find((name) => options.some((option) => option === name || option.startsWith(`${name}=`)))
    },
    appendOptions: (argv: readonly string[], options: readonly string[]): string[] =>
      argv.toSpliced(findEndOfOptions(argv), 0, ...options),
  }
}
