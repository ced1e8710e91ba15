// Preloaded with `node --import`: the process sends itself SIGKILL immediately before disk mutation number `KILL_AT`.
import fs from 'node:fs/promises'
import { syncBuiltinESMExports } from 'node:module'

const handle = await fs.open(import.meta.filename)
const FileHandle = Object.getPrototypeOf(handle)
await handle.close()

let remainingMutations = Number(process.env.KILL_AT)

function interceptMutations(target, methodNames, isMutation = () => true) {
  for (const name of methodNames) {
    const originalMethod = target[name]
    target[name] = function (...args) {
      if (isMutation(...args) && --remainingMutations === 0) process.kill(process.pid, 'SIGKILL')
      return originalMethod.apply(this, args)
    }
  }
}

interceptMutations(fs, ['open'], (_, flags) => flags === 'w' || flags === 'a+')
interceptMutations(fs, ['mkdir', 'rename', 'unlink'])
interceptMutations(FileHandle, ['write', 'truncate', 'datasync', 'sync'])
syncBuiltinESMExports()
