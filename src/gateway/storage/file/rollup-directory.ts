import { join } from 'node:path'
import {
  catchNotFound,
  ensureDirectory,
  readBytes,
  readRange,
  replaceFile,
  withFile,
  writeAll,
} from '../../../io/files.ts'
import type { Disk, FileStat } from '../../../ports.ts'
import type { Segment } from '../../reports/segments.ts'

const STATE_FILE_NAME = 'generation.json'
const ROLLUP_SUFFIX = '.rollup'
const MAX_INDEX_BYTES = 512

/** A generation lasts while the ledger file is only appended to. The `FileStat` fields are the last observed ones. */
interface GenerationState extends FileStat {
  generation: string
}

const isAppendOnlyChange = (previous: FileStat, current: FileStat): boolean =>
  current.fileId === previous.fileId &&
  (current.sizeBytes > previous.sizeBytes ||
    (current.sizeBytes === previous.sizeBytes && current.modifiedMs === previous.modifiedMs))

export type RollupDirectory = ReturnType<typeof createRollupDirectory>

/**
 * Stores a file per segment in `directory`: a line with the byte length of each rollup, and then the rollups. The files
 * are not synced, because each rollup has a checksum.
 */
export function createRollupDirectory(disk: Disk, directory: string) {
  const statePath = join(directory, STATE_FILE_NAME)
  const getPath = ({ start, span }: Segment) => join(directory, `${start}-${span}${ROLLUP_SUFFIX}`)
  let state: GenerationState | null = null

  const readState = (): Promise<GenerationState | null> =>
    readBytes(disk, statePath)
      .then((bytes) => JSON.parse(String(bytes)))
      .catch(() => null)

  async function writeState(): Promise<void> {
    await ensureDirectory(disk, directory)
    await replaceFile(disk, statePath, JSON.stringify(state))
  }

  async function removeRollups(): Promise<void> {
    const names = (await catchNotFound(disk.list(directory))) ?? []
    for (const name of names.filter((name) => name.endsWith(ROLLUP_SUFFIX))) await disk.unlink(join(directory, name))
  }

  // A failure to clean up or to save `state` costs only disk space or a rebuild.
  const ignoreError = () => {}

  return {
    /** True once `observeLedger` has been called. */
    isInUse: () => state !== null,

    /** Returns the generation of the ledger file, which changes if the file was replaced, truncated or edited. */
    async observeLedger(stat: FileStat): Promise<string> {
      state ??= await readState()
      if (state && isAppendOnlyChange(state, stat)) Object.assign(state, stat)
      else {
        state = { ...stat, generation: `${stat.fileId} ${stat.modifiedMs} ${stat.sizeBytes}` }
        await removeRollups().then(writeState).catch(ignoreError)
      }
      return state.generation
    },

    saveState: () => writeState().catch(ignoreError),

    readRollups: (segment: Segment, layoutIndexes: number[]): Promise<string[]> =>
      withFile(disk, getPath(segment), 'read', async (file) => {
        const [head, { sizeBytes }] = await Promise.all([readRange(file, 0, MAX_INDEX_BYTES), file.stat()])
        const bodyOffset = head.indexOf('\n') + 1
        const lengths: number[] = JSON.parse(head.toString('latin1', 0, bodyOffset))
        const contents: string[] = []
        for (const layoutIndex of layoutIndexes) {
          const offset = lengths.slice(0, layoutIndex).reduce((sum, length) => sum + length, bodyOffset)
          contents.push(String(await readRange(file, offset, Math.min(lengths[layoutIndex] ?? 0, sizeBytes))))
        }
        return contents
      }).catch(() => []),

    async writeRollups(segment: Segment, contents: string[]): Promise<void> {
      const text = `${JSON.stringify(contents.map((content) => Buffer.byteLength(content)))}\n${contents.join('')}`
      const writeFile = () => withFile(disk, getPath(segment), 'overwrite', (file) => writeAll(file, text))
      // An operator may delete `directory` at any time.
      if ((await catchNotFound(writeFile())) === null) await writeState().then(writeFile)
    },
  }
}
