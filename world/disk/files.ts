import { dirname, join } from 'node:path/posix'
import { FileNode } from './file-node.ts'
import type { FileSystem } from './file-system.ts'

/** Direct access to a host's files. Edits are synchronous and durable, and bypass fault injection. */
export class Files {
  readonly #fileSystem: FileSystem
  readonly #getNowMs: () => number
  readonly #editedPaths = new Set<string>()

  constructor(fileSystem: FileSystem, getNowMs: () => number) {
    this.#fileSystem = fileSystem
    this.#getNowMs = getNowMs
  }

  exists(path: string): boolean {
    return this.#fileSystem.findNode(path) !== undefined
  }

  /** Returns null unless `path` is a file. */
  read(path: string): string | null {
    const node = this.#fileSystem.findNode(path)
    return node instanceof FileNode ? String(this.#fileSystem.volume.readFileSync(path, 'utf8')) : null
  }

  /**
   * Parses the complete lines of a JSON Lines file, skipping those that a power cut left with zeros. A missing file has no rows.
   */
  // biome-ignore lint/suspicious/noExplicitAny: scenarios read files of many shapes
  readRows<Row = any>(path: string): Row[] {
    const lines = (this.read(path) ?? '').split('\n').slice(0, -1)
    return lines.flatMap((line) => {
      try {
        return [JSON.parse(line.slice(line.lastIndexOf('\0') + 1))]
      } catch (error) {
        if (line.includes('\0')) return []
        throw error
      }
    })
  }

  list(directory: string): string[] {
    return this.#fileSystem.list(directory)
  }

  /** Returns the text of every file under `directory`, keyed by path. */
  readAll(directory = '/'): Record<string, string> {
    if (!this.exists(directory)) return {}
    const entries = this.list(directory).flatMap((name) => {
      const path = join(directory, name)
      const text = this.read(path)
      return text === null ? Object.entries(this.readAll(path)) : [[path, text]]
    })
    return Object.fromEntries(entries)
  }

  write(path: string, content: string | Uint8Array): void {
    this.#writeFile(path, 'overwrite', content)
  }

  append(path: string, content: string | Uint8Array): void {
    this.#writeFile(path, 'append', content)
  }

  /** Writes `files`, such as the result of `readFixtureDirectory`, under `directory`. */
  writeAll(directory: string, files: Record<string, string | Uint8Array>): void {
    for (const [path, content] of Object.entries(files)) this.write(join(directory, path), content)
  }

  remove(path: string): void {
    this.#editedPaths.add(path)
    this.#fileSystem.unlink(path)
    this.#fileSystem.syncDirectory(dirname(path))
  }

  rename(from: string, to: string): void {
    this.#editedPaths.add(from).add(to)
    this.#fileSystem.rename(from, to)
    this.#fileSystem.syncDirectory(dirname(to))
  }

  makeDirectory(path: string): void {
    if (this.exists(path)) return
    this.makeDirectory(dirname(path))
    this.#fileSystem.makeDirectory(path)
    this.#fileSystem.syncDirectory(dirname(path))
  }

  /** Returns true if the scenario edited a path that starts with `path`. Invariants skip such files. */
  hasManualEdits(path: string): boolean {
    return [...this.#editedPaths].some((editedPath) => editedPath.startsWith(path))
  }

  #writeFile(path: string, mode: 'overwrite' | 'append', content: string | Uint8Array): void {
    this.#editedPaths.add(path)
    this.makeDirectory(dirname(path))
    const nowMs = this.#getNowMs()
    const file = this.#fileSystem.openFile(path, true, nowMs)
    if (mode === 'overwrite') file.applyChange({ kind: 'truncate', sizeBytes: 0 }, nowMs)
    file.applyChange({ kind: 'append', bytes: Buffer.from(content), position: file.sizeBytes }, nowMs)
    file.sync(file.changeCount)
    this.#fileSystem.closeFile(file)
    this.#fileSystem.syncDirectory(dirname(path))
  }
}
