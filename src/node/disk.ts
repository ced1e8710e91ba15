import { type Stats, statSync, writeSync } from 'node:fs'
import { mkdir, open, readdir, realpath, rename, stat, unlink } from 'node:fs/promises'
import type { Disk, FileStat, OpenMode } from '../ports.ts'

const FLAGS: Record<OpenMode, string> = { read: 'r', append: 'a+', overwrite: 'w', update: 'r+' }

const toFileStat = ({ size, mtimeMs, ino }: Stats): FileStat => ({ sizeBytes: size, modifiedMs: mtimeMs, fileId: ino })

export const nodeDisk: Disk = {
  async open(path, mode) {
    const handle = await open(path, FLAGS[mode], 0o600)
    return {
      read: async (buffer, position) => (await handle.read(buffer, 0, buffer.length, position)).bytesRead,
      write: async (bytes) => (await handle.write(bytes)).bytesWritten,
      writeSync: (bytes) => writeSync(handle.fd, bytes),
      writeAt: async (bytes, position) => (await handle.write(bytes, 0, bytes.length, position)).bytesWritten,
      truncate: (sizeBytes) => handle.truncate(sizeBytes),
      sync: () => handle.datasync(),
      stat: () => handle.stat().then(toFileStat),
      close: () => handle.close(),
    }
  },
  stat: (path) => stat(path).then(toFileStat),
  statSync: (path) => toFileStat(statSync(path)),
  realPath: (path) => realpath(path),
  list: (directory) => readdir(directory),
  makeDirectory: (path) => mkdir(path, 0o700),
  rename,
  unlink,
  async syncDirectory(path) {
    await using handle = await open(path, 'r')
    await handle.sync()
  },
}
