import { resolve } from 'node:path/posix'
import { Volume } from 'memfs'
import type { FileStat } from '../../src/ports.ts'
import { type ChooseOutcome, FileNode } from './file-node.ts'
import { createSystemError } from './operation.ts'

class DirectoryNode {
  readonly durableEntries = new Map<string, Node>()
  entries = new Map<string, Node>()
}

type Node = FileNode | DirectoryNode

interface Entry {
  directory: DirectoryNode
  name: string
  node: Node | undefined
}

/** A create, rename or unlink. It becomes durable atomically. */
interface EntryChange {
  sequence: number
  entries: Entry[]
}

const MAX_CACHED_PATHS = 10_000
const namesByPath = new Map<string, string[]>()

function splitPath(path: string): readonly string[] {
  if (namesByPath.size === MAX_CACHED_PATHS) namesByPath.clear()
  return namesByPath.getOrInsertComputed(path, () => resolve('/', path).split('/').filter(Boolean))
}

const normalizePath = (path: string) => `/${splitPath(path).join('/')}`

function applyEntries(layer: 'entries' | 'durableEntries', entries: readonly Entry[]): void {
  for (const { directory, name, node } of entries) {
    if (node) directory[layer].set(name, node)
    else directory[layer].delete(name)
  }
}

/** A memfs volume as the page cache, and beside it the tree that would survive a power cut, which memfs does not model. */
export class FileSystem {
  /** The number of creates, renames and unlinks so far. A directory sync covers those made before it was called. */
  entryChangeCount = 0
  volume = new Volume()
  readonly #root = new DirectoryNode()
  #pendingChanges: EntryChange[] = []
  #fileCount = 0
  #freeFileIds: number[] = []

  findNode(path: string): Node | undefined {
    let node: Node | undefined = this.#root
    for (const name of splitPath(path)) node = node instanceof DirectoryNode ? node.entries.get(name) : undefined
    return node
  }

  /** Returns the file at `path`, and counts it as open until `closeFile`. */
  openFile(path: string, createsFile: boolean, nowMs: number): FileNode {
    let { node, ...entry } = this.#getEntry(path, 'open', !createsFile)
    if (node instanceof DirectoryNode) throw createSystemError('EISDIR', 'open')
    if (!node) {
      node = new FileNode(this.#freeFileIds.pop() ?? ++this.#fileCount)
      node.openInCache(this.volume, normalizePath(path))
      node.modifiedMs = nowMs
      this.#changeEntries({ ...entry, node })
    }
    node.openCount++
    return node
  }

  closeFile(file: FileNode): void {
    file.openCount--
    this.#releaseFileId(file)
  }

  stat(path: string): FileStat {
    const { node } = this.#getEntry(path, 'stat')
    const { sizeBytes = 0, modifiedMs = 0, fileId = 0 } = node instanceof FileNode ? node : {}
    return { sizeBytes, modifiedMs, fileId }
  }

  getRealPath(path: string): string {
    return String(this.volume.realpathSync(path))
  }

  list(path: string): string[] {
    return this.volume.readdirSync(path).map(String).sort()
  }

  makeDirectory(path: string): void {
    const entry = this.#getEntry(path, 'mkdir', false)
    this.volume.mkdirSync(path)
    this.#changeEntries({ ...entry, node: new DirectoryNode() })
  }

  rename(from: string, to: string): void {
    const [source, target] = [this.#getEntry(from, 'rename'), this.#getEntry(to, 'rename', false)]
    if (source.node === target.node) return
    if (target.node instanceof DirectoryNode) {
      if (source.node instanceof FileNode) throw createSystemError('EISDIR', 'rename')
      if (target.node.entries.size > 0) throw createSystemError('ENOTEMPTY', 'rename')
    } else if (target.node && source.node instanceof DirectoryNode) throw createSystemError('ENOTDIR', 'rename')
    this.volume.renameSync(from, to)
    if (source.node instanceof FileNode) source.node.path = normalizePath(to)
    this.#changeEntries({ ...source, node: undefined }, { ...target, node: source.node })
    if (target.node instanceof FileNode) this.#markUnlinked(target.node)
  }

  unlink(path: string): void {
    const entry = this.#getEntry(path, 'unlink')
    if (!(entry.node instanceof FileNode)) throw createSystemError('EISDIR', 'unlink')
    this.volume.unlinkSync(path)
    this.#changeEntries({ ...entry, node: undefined })
    this.#markUnlinked(entry.node)
  }

  /** Makes those of the first `changeCount` entry changes durable that are in the directory `path`. */
  syncDirectory(path: string, changeCount = this.entryChangeCount): void {
    const { node } = this.#getEntry(path, 'open')
    this.#persistChanges(
      ({ sequence, entries }) => sequence < changeCount && entries.some(({ directory }) => directory === node),
    )
  }

  hasPendingChanges(node: Node = this.#root): boolean {
    if (node instanceof FileNode) return node.hasPendingChanges
    return this.#pendingChanges.length > 0 || node.entries.values().some((child) => this.hasPendingChanges(child))
  }

  /** Keeps a subset of the pending entry changes, and a part of each file's pending changes. */
  cutPower(chooseOutcome: ChooseOutcome): void {
    this.#persistChanges(() => chooseOutcome('directory entry kept', 2) === 1)
    this.#pendingChanges = []
    this.#freeFileIds = []
    this.volume = new Volume()
    const filesById = new Map<number, FileNode>()
    const restoreNode = (node: Node, path: string) => {
      if (node instanceof DirectoryNode) {
        if (path) this.volume.mkdirSync(path)
        node.entries = new Map(node.durableEntries)
        for (const [name, child] of node.entries) restoreNode(child, `${path}/${name}`)
        return
      }
      node.cutPower(chooseOutcome)
      node.openInCache(this.volume, path)
      // An unlink was undone after the file's id had been reused.
      if (filesById.getOrInsert(node.fileId, node) !== node) node.fileId = ++this.#fileCount
    }
    restoreNode(this.#root, '')
  }

  #getEntry(path: string, syscall: string, mustExist = true): Entry {
    const entry: Entry = { directory: this.#root, name: '', node: this.#root }
    for (const name of splitPath(path)) {
      if (!(entry.node instanceof DirectoryNode)) throw createSystemError(entry.node ? 'ENOTDIR' : 'ENOENT', syscall)
      entry.directory = entry.node
      entry.name = name
      entry.node = entry.directory.entries.get(name)
    }
    if (mustExist && !entry.node) throw createSystemError('ENOENT', syscall)
    return entry
  }

  #markUnlinked(file: FileNode): void {
    file.isLinked = false
    this.#releaseFileId(file)
  }

  /** As on ext4, the next new file gets the id of one that is deleted and closed. */
  #releaseFileId(file: FileNode): void {
    if (file.isLinked || file.openCount > 0) return
    file.closeInCache()
    this.#freeFileIds.push(file.fileId)
  }

  #changeEntries(...entries: Entry[]): void {
    applyEntries('entries', entries)
    this.#pendingChanges.push({ sequence: this.entryChangeCount++, entries })
  }

  #persistChanges(shouldPersist: (change: EntryChange) => boolean): void {
    this.#pendingChanges = this.#pendingChanges.filter((change) => {
      const persists = shouldPersist(change)
      if (persists) applyEntries('durableEntries', change.entries)
      return !persists
    })
  }
}
