import { basename, dirname } from 'node:path'
import { parseJsonObject } from '../../io/document/document.ts'
import { setJsonProperty } from '../../io/document/edit.ts'
import { readTextFile } from '../../io/document/read.ts'
import { catchNotFound, ensureDirectory, replaceFile } from '../../io/files.ts'
import { acquireLock } from '../../io/lock.ts'
import type { Disk, Ports } from '../../ports.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { getSettingsPath, parseSettings } from './file.ts'

export type EditPorts = Pick<Ports, 'disk' | 'locks' | 'clock'>

const LOCK_TIMEOUT_MS = 10_000

/**
 * Adds the canonical repository `name`. A new file enables `gateway_fleet_ratchet_enabled`; an existing file keeps its
 * value.
 */
export async function addRepository(
  ports: EditPorts,
  dataRoot: string,
  name: string,
): Promise<'created' | 'added' | 'present'> {
  const path = getSettingsPath(dataRoot)
  await ensureDirectory(ports.disk, dataRoot)
  return editSettings(ports, path, (text) => {
    const initialSettings = { repos: { [name]: {} }, gateway_fleet_ratchet_enabled: true }
    if (text === null) return { text: `${JSON.stringify(initialSettings, null, 2)}\n`, result: 'created' }
    const slug = toRepositorySlug(name)
    const existingRepo = Object.values(parseSettings(path, text).repos).find((repo) => repo.slug === slug)
    if (!existingRepo) return { text: setJsonProperty(text, ['repos'], name, {}), result: 'added' }
    if (existingRepo.name === name) return { text, result: 'present' }
    throw new Failure(
      'usage',
      `${name} would share the directory ${slug} with ${existingRepo.name}`,
      'use another --data-root',
    )
  })
}

type TextEdit<Result> = (text: string | null) => { text: string; result: Result }

export const editSettings = <const Result>(ports: EditPorts, path: string, edit: TextEdit<Result>): Promise<Result> =>
  editFile(ports, path, (currentText) => {
    const editResult = edit(currentText)
    parseJsonObject(path, editResult.text)
    return editResult
  })

/** Replaces the file at `givenPath` atomically, under a lock. `edit` receives null if the file does not exist. */
export async function editFile<const Result>(
  ports: EditPorts,
  givenPath: string,
  edit: TextEdit<Result>,
): Promise<Result> {
  return withEditLock(ports, givenPath, async (path) => {
    const { text, result } = edit(await readTextFile(ports.disk, path))
    // Write even if `text` is unchanged: an earlier edit may have crashed before its sync, and this call acknowledges
    // it.
    await replaceFile(ports.disk, path, text)
    return result
  })
}

export const isDiskFullError = (error: unknown): boolean => ['ENOSPC', 'EDQUOT'].includes(getErrorCode(error))

/**
 * Runs `callback` with the real path of the file at `givenPath`, excluding other edits.
 *
 * @param toleratesFullDisk Proceeds without the lock if its file cannot be created, in which case no process holds it.
 */
export async function withEditLock<Result>(
  ports: EditPorts,
  givenPath: string,
  callback: (path: string) => Promise<Result>,
  toleratesFullDisk = false,
): Promise<Result> {
  const path = await resolveSymlink(ports.disk, givenPath)
  const lock = await acquireLock(ports, `${path}.lock`, LOCK_TIMEOUT_MS).catch((error: unknown) =>
    toleratesFullDisk && isDiskFullError(error) ? undefined : Promise.reject(error),
  )
  if (lock === null)
    throw new Failure('refused', `another command is still editing ${path}`, 'try again when it has ended')
  try {
    return await callback(path)
  } finally {
    await lock?.release()
  }
}

/** Resolves `path` to the file to lock and replace. Renaming over a symbolic link would leave its target unchanged. */
async function resolveSymlink(disk: Disk, path: string): Promise<string> {
  if (!(await disk.list(dirname(path))).includes(basename(path))) return path
  const target = await catchNotFound(disk.realPath(path))
  if (target) return target
  throw new Failure(
    'usage',
    `${path} links to a file that does not exist`,
    'restore the link target, or remove the link',
  )
}
