import type { RoutingPolicy } from '../../src/factory/policy/schema.ts'
import type { SettingsInput } from '../../src/factory/settings/settings.ts'
import { DATA_ROOT } from '../actors/factory.ts'
import type { InvariantContext } from './invariant.ts'

const ROUTING_FILE_PATTERN = /\/(?:hfroute|policies)\.json$/

/** The factory's settings and policies at one instant. */
export interface RoutingState {
  /** Null unless the file is plain JSON. */
  settings: SettingsInput | null
  /** The policies of the host and of `repo`. A file that cannot be parsed has none. */
  listPolicies(repo: string): RoutingPolicy[]
}

/** Supports `*` and `?`. It shares no code with the product's matcher. */
export const matchesPattern = (pattern: string, text: string): boolean =>
  new RegExp(
    `^${[...pattern.trim()].map((char) => (char === '*' ? '.*' : char === '?' ? '.' : RegExp.escape(char))).join('')}$`,
    'i',
  ).test(text)

export function getMode({ settings }: RoutingState, repo: string): 'enforced' | 'canary' | 'off' | 'unknown' {
  const { gateway_enforced_repos: patterns = [], gateway_enforcement_canary_repo: canary = '' } = settings ?? {}
  if (!settings || !Array.isArray(patterns) || /[[:]|\.git/.test(patterns.join()) || typeof canary !== 'string')
    return 'unknown'
  if (patterns.some((pattern) => matchesPattern(String(pattern), repo))) return 'enforced'
  return canary.trim().toLowerCase() === repo ? 'canary' : 'off'
}

function parseJson<Value>(text: string | null | undefined): Value | null {
  try {
    return JSON.parse(text ?? 'null')
  } catch {
    return null
  }
}

/**
 * Samples the factory's files whenever a process accesses one of them. Returns a function that lists every state that
 * a process can have read since the elapsed time `sinceMs`.
 */
export function watchRoutingState({
  context,
  world: { factory },
}: InvariantContext): (sinceMs: number) => RoutingState[] {
  const { files, faults } = factory.host
  const samples: Array<{ key: string; lastSeenMs: number; state: RoutingState }> = []

  function takeSample(): void {
    const settingsText = files.read(`${DATA_ROOT}/hfroute.json`)
    const listSnapshots = () => files.list(DATA_ROOT).filter((name) => !name.startsWith('hfroute.json'))
    // Policies matter only while something is enforced.
    const names = settingsText?.includes('gateway_enforce') ? listSnapshots() : []
    const texts = Object.fromEntries(names.map((name) => [name, files.read(factory.getPaths(name).snapshot)]))
    const key = [settingsText, ...Object.values(texts)].join()
    const lastSample = samples.at(-1)
    if (lastSample?.key === key) {
      lastSample.lastSeenMs = context.scheduler.elapsedMs
      return
    }
    const listPolicies = (repo: string) =>
      ['host', repo.replace('/', '-')].flatMap(
        (name) => parseJson<{ policies?: RoutingPolicy[] }>(texts[name])?.policies ?? [],
      )
    samples.push({
      key,
      lastSeenMs: context.scheduler.elapsedMs,
      state: { settings: parseJson(settingsText), listPolicies },
    })
  }

  faults.fail(({ call, path }) => {
    if ((call === 'open' || call === 'read') && ROUTING_FILE_PATTERN.test(path)) takeSample()
    return false
  })
  return (sinceMs) => samples.filter(({ lastSeenMs }) => lastSeenMs >= sinceMs).map(({ state }) => state)
}
