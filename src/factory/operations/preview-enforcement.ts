import { runTimeSliced } from '../../io/time.ts'
import type { Clock, Env } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { isGlob } from '../../protocol/glob.ts'
import { parseRepositoryPattern } from '../../protocol/repo.ts'
import { normalizeName } from '../../protocol/text.ts'
import { type BlastRadius, computeBlastRadiusIncrementally } from '../enforcement/blast-radius.ts'
import { getEnforcementMode, matchesRepository } from '../enforcement/mode.ts'
import { addHostPolicies } from '../policy/policy-set.ts'
import { type RepoSettings, requireRepository, type Settings } from '../settings/settings.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import type { SnapshotSource } from '../workspace/policy-view.ts'

export type BlastRadiusSummary = Omit<BlastRadius, 'rows'>

export interface EnforcementPreview {
  /** The repositories that are not yet in the mode `enforced`. */
  repos: BlastRadiusSummary[]
  /** Cite these when enabling, so that a policy saved after this preview is not enforced unseen. */
  expected_revisions: Record<string, number>
}

/** Converts typed repositories and globs to list entries. Throws a usage `Failure` for one that matches no repository. */
export const resolveRepositoryPatterns = (settings: Settings, texts: readonly string[]): string[] =>
  texts.map((text) => {
    const pattern = parseRepositoryPattern(text)
    if (!pattern || !isGlob(pattern)) return requireRepository(settings, text).name
    if (listMatchingRepositories(settings, [pattern]).length > 0) return pattern
    throw new Failure(
      'usage',
      `${normalizeName(text)} matches no repository in hfroute.json`,
      'check the glob, or add one with `hfroute init <owner/repo>`',
    )
  })

/** Like `resolveRepositoryPatterns`, but also accepts an entry of the list that no longer matches any repository. */
export const resolveDisabledPatterns = (settings: Settings, texts: readonly string[]): string[] =>
  texts.flatMap((text) => {
    const pattern = parseRepositoryPattern(text)
    return pattern && settings.gateway_enforced_repos.includes(pattern)
      ? pattern
      : resolveRepositoryPatterns(settings, [text])
  })

export const listMatchingRepositories = (settings: Settings, patterns: readonly string[]): RepoSettings[] =>
  Object.values(settings.repos).filter(({ name }) => patterns.some((pattern) => matchesRepository(pattern, name)))

/** Computes what enabling `patterns` would do. Only `onBlastRadius` receives the rows, so that memory stays bounded. */
export async function previewEnforcement(
  { settings, env, clock, readSnapshot }: { settings: Settings; env: Env; clock: Clock; readSnapshot: SnapshotSource },
  patterns: readonly string[],
  onBlastRadius: (blastRadius: BlastRadius) => void = () => {},
): Promise<EnforcementPreview> {
  const host = await readSnapshot(HOST_WORKSPACE)
  const preview: EnforcementPreview = { repos: [], expected_revisions: { [HOST_WORKSPACE]: host.set.revision } }
  for (const repo of listMatchingRepositories(settings, patterns)) {
    if (getEnforcementMode(settings, repo.name) === 'enforced') continue
    const snapshot = addHostPolicies(await readSnapshot(repo.name), host)
    const blastRadius = await runTimeSliced(
      clock,
      computeBlastRadiusIncrementally({ settings, repo, snapshot, env, mode: 'enforced' }),
    )
    onBlastRadius(blastRadius)
    const { rows: _, ...summary } = blastRadius
    preview.repos.push(summary)
    preview.expected_revisions[repo.name] = summary.revision
  }
  return preview
}
