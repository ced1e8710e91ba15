import { Command, CommanderError } from 'commander'
import { EXIT_USAGE, reportError } from './output.ts'

interface CommandModule {
  /** Adds the options, subcommands and action to a command that already has its name and summary. */
  defineCommand(command: Command): void
}

type CommandTable = Record<string, [summary: string, load: () => Promise<CommandModule>]>

export const RUN_SUMMARY = 'Route and run one agent'

/** Parses the command line, loads and runs the one of `commands` that it names, and sets the exit code. */
export async function executeProgram(commands: CommandTable): Promise<void> {
  const program = new Command('hfroute')
    .description('Decide, and prove, which model and account each coding agent may spend on.')
    .addHelpText('after', '\nExample:\n  hfroute demo')
    .showHelpAfterError('hint: add --help to see the options and an example')
    .enablePositionalOptions()
    .exitOverride()

  // Ignore EPIPE: a consumer such as `head` may close the pipe early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error
  })

  try {
    const requestedCommand = process.argv.slice(2).find((argument) => Object.hasOwn(commands, argument))
    for (const [name, [summary, loadModule]] of Object.entries(commands)) {
      const command = program.command(name).description(summary)
      if (name === requestedCommand) (await loadModule()).defineCommand(command)
    }
    await program.parseAsync()
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT_USAGE
    else process.exitCode = reportError(error)
  }
}
