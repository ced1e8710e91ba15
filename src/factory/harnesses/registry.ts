import { type ApiName, DEFAULT_API } from '../../protocol/api.ts'
import { claudeCodeHarness } from './claude-code.ts'
import { codexHarness } from './codex.ts'
import { genericHarness } from './generic.ts'
import type { Harness } from './harness.ts'
import { opencodeHarness } from './opencode.ts'

const HARNESSES = {
  claude: claudeCodeHarness,
  codex: codexHarness,
  opencode: opencodeHarness,
  generic: genericHarness,
} satisfies Record<string, Harness>

export type HarnessName = keyof typeof HARNESSES
export const HARNESS_NAMES = Object.keys(HARNESSES) as HarnessName[]

/** The parts of a spawn request that select its harness and API. */
export interface HarnessSelection {
  argv: readonly string[]
  harness?: HarnessName
  api?: ApiName
}

export const findHarnessName = (program: string): HarnessName | undefined =>
  HARNESS_NAMES.find((name) => HARNESSES[name].matchesProgram(program))

/** Returns `harness` if given, else the harness that the program's name identifies, else `generic`. */
export const getHarnessName = ({ argv, harness }: HarnessSelection): HarnessName =>
  harness ?? findHarnessName(argv[0] ?? '') ?? 'generic'

export const getHarness = (selection: HarnessSelection): Harness => HARNESSES[getHarnessName(selection)]

/** Returns the APIs that an account may serve this spawn with, in order of preference. */
export const listSpawnApis = (selection: HarnessSelection): readonly ApiName[] =>
  selection.api ? [selection.api] : getHarness(selection).apis

/** Returns the known agent that `argv` starts: its program or, behind a wrapper, the last argument that names one. */
export const findAgentName = (argv: readonly string[]): HarnessName | undefined =>
  findHarnessName(argv[0] ?? '') ?? argv.map(findHarnessName).findLast(Boolean)

/**
 * Returns a known agent in `argv` that the selected harness would not connect to the gateway. An explicit `harness` is
 * trusted about a wrapper's arguments, but not about the program itself.
 */
export function findUnconfiguredAgent(selection: HarnessSelection): HarnessName | undefined {
  const { argv, harness, api = DEFAULT_API } = selection
  const agent = findAgentName(harness ? argv.slice(0, 1) : argv)
  if (!agent || agent === getHarnessName(selection)) return undefined
  const getsAnthropicEnv = getHarness(selection).readsAnthropicEnv && api === DEFAULT_API
  return getsAnthropicEnv && HARNESSES[agent].readsAnthropicEnv ? undefined : agent
}
