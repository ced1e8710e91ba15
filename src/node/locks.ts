import { type FileHandle, open } from 'node:fs/promises'
import { createRequire } from 'node:module'
import type { Locks } from '../ports.ts'
import { getErrorCode } from '../protocol/failure.ts'

// Keeps the handles reachable: garbage collection would close a handle and release its lock.
const lockedHandles = new Set<FileHandle>()

// Loads the addon directly: its package's loader is 17 modules, which take longer than all routing in `hfroute run`.
const ADDON_PATH = `./prebuilds/${process.platform}-${process.arch}/fs-native-extensions.node`

interface LockAddon {
  tryLock(descriptor: number, offset: number, length: number, isExclusive: boolean): void
}

const loadAddon = (): LockAddon =>
  createRequire(createRequire(import.meta.url).resolve('fs-native-extensions'))(ADDON_PATH)

// Loaded lazily, because most commands take no lock, and only once, because a waiter polls.
let addon: LockAddon | undefined

function tryLock(descriptor: number): boolean {
  addon ??= loadAddon()
  try {
    // A length of 0 extends to the end of the file.
    addon.tryLock(descriptor, 0, 0, true)
    return true
  } catch (error) {
    if (getErrorCode(error) === 'EAGAIN') return false
    throw error
  }
}

export const nodeLocks: Locks = {
  async tryAcquire(path) {
    const handle = await open(path, 'a', 0o600)
    try {
      if (tryLock(handle.fd)) lockedHandles.add(handle)
    } finally {
      if (!lockedHandles.has(handle)) await handle.close()
    }
    if (!lockedHandles.has(handle)) return null
    return {
      release() {
        lockedHandles.delete(handle)
        return handle.close()
      },
    }
  },
}
