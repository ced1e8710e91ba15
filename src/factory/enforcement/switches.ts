import { dirname } from 'node:path'
import { parseJsonObject } from '../../io/document/document.ts'
import { setJsonProperty } from '../../io/document/edit.ts'
import { readBytes, replaceFile, withFile } from '../../io/files.ts'
import type { Disk } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { isGlob } from '../../protocol/glob.ts'
import { parseCanonicalRepository, parseRepositoryPattern } from '../../protocol/repo.ts'
import { isDiskFullError } from '../settings/edit.ts'
import { type EnforcementSettings, matchesRepository } from './mode.ts'

/** `repos` are canonical names or globs. */
export type EnforcementChange =
  | { action: 'arm'; repo: string }
  | { action: 'disarm' }
  | { action: 'enable' | 'disable'; repos: string[] }
  | { action: 'disable-all' }

export const isSwitchingOff = ({ action }: EnforcementChange): boolean => action !== 'arm' && action !== 'enable'

/** Reads the two switches from `text` without validating it, because an invalid value must not block switching off. */
export function parseSwitches(path: string, text: string): EnforcementSettings {
  const values = parseJsonObject(path, text).value as Record<string, unknown>
  const [canary, list] = [values.gateway_enforcement_canary_repo, values.gateway_enforced_repos]
  return {
    gateway_enforcement_canary_repo: typeof canary === 'string' ? canary : '',
    gateway_enforced_repos: [list]
      .flat()
      .flatMap((entry) => (typeof entry === 'string' ? (parseRepositoryPattern(entry) ?? entry) : [])),
  }
}

/** Like `parseSwitches`, for the canonical names in `repos`. */
export function parseRepositoryNames(path: string, text: string): string[] {
  const { repos } = parseJsonObject(path, text).value as { repos?: object }
  return Object.keys(repos ?? {}).flatMap((key) => parseCanonicalRepository(key) ?? [])
}

/** Returns the keys that `change` sets. `listRepos` returns the configured names, and is called only to split a glob. */
export function applyEnforcementChange(
  { gateway_enforced_repos: patterns }: EnforcementSettings,
  change: EnforcementChange,
  listRepos: () => string[],
): Partial<EnforcementSettings> {
  switch (change.action) {
    case 'arm':
      return { gateway_enforcement_canary_repo: change.repo }
    case 'disarm':
      return { gateway_enforcement_canary_repo: '' }
    case 'disable-all':
      return { gateway_enforcement_canary_repo: '', gateway_enforced_repos: [] }
    case 'enable':
      return { gateway_enforced_repos: [...new Set([...patterns, ...change.repos])] }
    case 'disable': {
      const isDisabled = (name: string) =>
        change.repos.some((pattern) => matchesRepository(pattern, name) || matchesRepository(name, pattern))
      const remaining = patterns.flatMap((pattern) => {
        if (change.repos.includes(pattern)) return []
        // A glob cannot express an exception, so it is replaced by the other repositories that it matches now.
        const names = isGlob(pattern) ? listRepos().filter((name) => matchesRepository(pattern, name)) : [pattern]
        return names.some(isDisabled) ? names.filter((name) => !isDisabled(name)) : [pattern]
      })
      return { gateway_enforced_repos: [...new Set(remaining)] }
    }
  }
}

/**
 * Writes `values` into the settings file at `path`, whose content is `text`. The caller holds the lock. With
 * `allowInPlace`, a full disk falls back to overwriting the old values, which allocates no space.
 */
export async function writeSwitches(
  disk: Disk,
  path: string,
  text: string,
  values: Partial<EnforcementSettings>,
  allowInPlace: boolean,
): Promise<void> {
  const storedValues = parseJsonObject(path, text).value as Record<string, unknown>
  const changedEntries = Object.entries(values).filter(([key, value]) =>
    key in storedValues ? JSON.stringify(storedValues[key]) !== JSON.stringify(value) : value.length > 0,
  )
  const buildText = (keepLength: boolean) => {
    const editedText = changedEntries.reduce(
      (current, [key, value]) => setJsonProperty(current, [], key, value, keepLength),
      text,
    )
    parseJsonObject(path, editedText)
    return editedText
  }
  try {
    // Writes even an unchanged text: an earlier edit may have crashed before its sync, and this call acknowledges it.
    await replaceFile(disk, path, buildText(false))
  } catch (error) {
    const [oldBytes, newBytes] = [Buffer.from(text), Buffer.from(buildText(true))]
    if (!allowInPlace || !isDiskFullError(error)) throw error
    // If only the directory sync failed, the file has already been replaced, and the offsets no longer apply.
    if (!(await readBytes(disk, path))?.equals(oldBytes)) throw error
    if (newBytes.length !== oldBytes.length)
      throw new Failure(
        'refused',
        `the disk is full, and the new gateway_enforced_repos does not fit in ${path}`,
        'free some space, or run `hfroute enforcement disable --all`, which needs none',
      )
    await overwriteInPlace(disk, path, oldBytes, newBytes)
  }
}

/** Writes only the range that differs, so that it usually lies within one sector and is atomic under a power failure. */
async function overwriteInPlace(disk: Disk, path: string, oldBytes: Buffer, newBytes: Buffer): Promise<void> {
  const isDifferent = (byte: number, index: number) => byte !== oldBytes[index]
  const end = newBytes.findLastIndex(isDifferent) + 1
  await withFile(disk, path, 'update', async (file) => {
    for (let position = Math.max(0, newBytes.findIndex(isDifferent)); position < end; )
      position += await file.writeAt(newBytes.subarray(position, end), position)
    await file.sync()
  })
  await disk.syncDirectory(dirname(path))
}
