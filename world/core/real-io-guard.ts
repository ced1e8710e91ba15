import childProcess from 'node:child_process'
import dgram from 'node:dgram'
import dns from 'node:dns'
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import net from 'node:net'
import { getCallSites } from 'node:util'
import workerThreads from 'node:worker_threads'

/** The objects whose functions do real I/O, each with a pattern for those functions' names. */
const GUARDED_APIS: ReadonlyArray<[prefix: string, target: object, namePattern: RegExp]> = [
  ['fs', fs, /^[a-z]/],
  ['fs.promises', fs.promises, /^[a-z]/],
  ['child_process', childProcess, /^(?:exec|spawn|fork)/],
  ['dns', dns, /^(?:lookup|resolve|reverse)/],
  ['dns.promises', dns.promises, /^(?:lookup|resolve|reverse)/],
  ['net.Socket', net.Socket.prototype, /^connect$/],
  ['net.Server', net.Server.prototype, /^listen$/],
  ['dgram.Socket', dgram.Socket.prototype, /^(?:bind|connect|send)$/],
  ['worker_threads', workerThreads, /^Worker$/],
]

const STANDARD_OUTPUT_DESCRIPTORS: readonly unknown[] = [1, 2]
const MAX_INSPECTED_FRAMES = 200

export interface RealIoGuard {
  isGuarded(): boolean
  /** Called with the error that the blocked call then throws. */
  onBlocked(name: string, error: Error): void
}

/** Whether the caller is `require` or a stack trace formatter. Both read source files, which does not affect a run. */
const isReadingSource = (): boolean =>
  getCallSites(MAX_INSPECTED_FRAMES, { sourceMap: false }).some(
    ({ scriptName, functionName }) =>
      scriptName.startsWith('node:internal/modules/') || /prepareStackTrace/i.test(functionName),
  )

/**
 * Wraps Node's I/O functions for the life of the process, so that a call throws before it runs while `isGuarded` is
 * true. Named imports are updated too.
 */
export function guardRealIo({ isGuarded, onBlocked }: RealIoGuard): void {
  function assertAllowed(name: string, [firstArgument]: unknown[]): void {
    if (!isGuarded()) return
    if (name.startsWith('fs.') && (STANDARD_OUTPUT_DESCRIPTORS.includes(firstArgument) || isReadingSource())) return
    const error = new Error(`${name} does real I/O and was blocked; use the ports of the simulated process`)
    onBlocked(name, error)
    throw error
  }

  for (const [prefix, target, namePattern] of GUARDED_APIS) {
    for (const key of Object.keys(target).filter((name) => namePattern.test(name))) {
      const original: unknown = Reflect.get(target, key)
      if (typeof original !== 'function') continue
      const guarded = new Proxy(original, {
        apply(callee, receiver, args) {
          assertAllowed(`${prefix}.${key}`, args)
          return Reflect.apply(callee, receiver, args)
        },
        construct(callee, args, newTarget) {
          assertAllowed(`${prefix}.${key}`, args)
          return Reflect.construct(callee, args, newTarget)
        },
      })
      Reflect.set(target, key, guarded)
    }
  }
  syncBuiltinESMExports()
}
