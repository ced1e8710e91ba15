import { Duplex } from 'node:stream'
import type { Cancel } from '../../src/ports.ts'
import type { Process } from '../core/process.ts'
import { createSystemError } from '../disk/operation.ts'
import { Pipe, type Segment } from './pipe.ts'

const KEEP_ALIVE_PROBE_MS = 5000

type Callback = (error?: Error | null) => void

/** One end of a connection. Implements the subset of `net.Socket` that `node:http` and undici use. */
export class SimSocket extends Duplex {
  readonly process: Process
  remoteAddress = ''
  bytesRead = 0
  bytesWritten = 0
  timeout = 0
  /** If true, the next write resets the connection instead. */
  shouldResetOnNextWrite = false
  peer: SimSocket | null = null
  outbound: Pipe | null = null
  #onConnect: (() => void) | null = null
  #cancelTimeout: Cancel = () => {}
  #sentReset = false
  #pendingDestroyCallback: Callback | null = null

  constructor(process: Process, side: 'client' | 'server') {
    super({ allowHalfOpen: side === 'server' })
    this.process = process
    const removeExitListener = process.onExit((exitCause) => {
      if (exitCause === 'power-cut') this.#dropSilently()
      else this.#closeOutbound()
    })
    this.once('close', removeExitListener)
  }

  connectPeer(peer: SimSocket, isPartitioned: () => boolean): void {
    this.peer = peer
    this.remoteAddress = peer.process.host === this.process.host ? '127.0.0.1' : peer.process.host.name
    this.outbound = new Pipe(this.process.host.context, {
      receiveSegment: (segment) => peer.process.runInScope(() => peer.#receiveSegment(segment)),
      resetConnection: () => this.resetConnection(),
      isPartitioned,
    })
    this.#onConnect?.()
  }

  /** Resets both ends, as when a middlebox drops the connection. */
  resetConnection(): void {
    const { context, name } = this.process.host
    context.recordEvent('fault', name, `connection to ${this.peer?.process.host.name} is reset`)
    this.outbound?.discardAndReset()
    this.peer?.outbound?.discardAndReset()
  }

  override _write(chunk: Buffer, _encoding: string, callback: Callback): void {
    if (!this.process.isAlive) return
    if (!this.outbound) {
      this.#onConnect = () => this._write(chunk, '', callback)
      return
    }
    if (this.shouldResetOnNextWrite) this.resetConnection()
    this.shouldResetOnNextWrite = false
    this.bytesWritten += chunk.length
    this.#restartTimeout()
    this.outbound.write(chunk, () => this.process.isAlive && callback())
  }

  override _writev(chunks: Array<{ chunk: Buffer }>, callback: Callback): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), '', callback)
  }

  override _final(callback: Callback): void {
    if (!this.process.isAlive) return
    if (!this.outbound) {
      this.#onConnect = () => this._final(callback)
      return
    }
    this.outbound.close('end')
    callback()
  }

  override _read(): void {
    this.peer?.outbound?.resume()
  }

  override _destroy(error: Error | null, callback: Callback): void {
    this.#cancelTimeout()
    if (this.process.isAlive && !this.writableFinished) this.#closeOutbound()
    this.peer?.outbound?.resume()
    if (this.process.isAlive) callback(error)
    else this.#pendingDestroyCallback = callback
  }

  /** Closes the socket after the run, even if its process was terminated. */
  dispose(): void {
    this.on('error', () => {}).destroy()
    this.#pendingDestroyCallback?.()
  }

  destroySoon(): void {
    if (this.writable) this.end()
    if (this.writableFinished) this.destroy()
    else this.once('finish', () => this.destroy())
  }

  resetAndDestroy(): this {
    this.#sentReset = true
    return this.destroy()
  }

  setTimeout(timeoutMs: number, onTimeout?: () => void): this {
    this.timeout = timeoutMs
    if (onTimeout) this[timeoutMs > 0 ? 'once' : 'off']('timeout', onTimeout)
    this.#restartTimeout()
    return this
  }

  setNoDelay = () => this
  setKeepAlive = () => this
  ref = () => this
  unref = () => this

  /** As on Linux, closing sends a FIN, even for a killed process, unless received bytes are unread. */
  #closeOutbound(): void {
    this.outbound?.close(this.#sentReset || this.peer?.outbound?.hasUnreadBytes ? 'reset' : 'end')
  }

  /** A host without power sends nothing. Its peer gets a reset when it next writes, or from a keep-alive probe. */
  #dropSilently(): void {
    const { choices, faultRates, scheduler } = this.process.host.context
    if (!this.outbound) return
    this.outbound.discard()
    const isLate = choices.chooseValue({ label: 'late reset', count: 2, probability: faultRates.networkDelay })
    if (isLate) scheduler.setTimeout(KEEP_ALIVE_PROBE_MS, () => this.outbound?.close('reset'))
    else this.outbound.close('reset')
  }

  #receiveSegment(segment: Segment): boolean {
    if (this.destroyed || !this.process.isAlive) {
      if (typeof segment === 'string' || this.#sentReset) return true
      this.#sentReset = true
      this.outbound?.close('reset')
      return true
    }
    if (segment === 'reset') {
      this.#sentReset = true
      this.destroy(createSystemError('ECONNRESET', 'read'))
      return true
    }
    if (segment === 'end') {
      this.push(null)
      // As in `net.Socket`, `read(0)` makes an idle socket emit `end` without a reader.
      this.read(0)
      return true
    }
    this.bytesRead += segment.length
    this.#restartTimeout()
    return this.push(segment)
  }

  #restartTimeout(): void {
    this.#cancelTimeout()
    if (this.timeout > 0)
      this.#cancelTimeout = this.process.ports.clock.setTimeout(this.timeout, () => this.emit('timeout'))
  }
}
