import type { SimulationContext } from '../core/context.ts'

const DELAYS_MS = [1, 2, 5, 20, 50]
/** Models the kernel's socket buffers: a writer blocks when more than this many bytes are in flight. */
const WINDOW_BYTES = 64 * 1024

export type Segment = Buffer | 'end' | 'reset'

export interface Receiver {
  /** Returns false when the receiver's buffer is full. The receiver calls `resume` when it can accept more. */
  receiveSegment(segment: Segment): boolean
  /** True while the two hosts cannot reach each other. */
  isPartitioned(): boolean
  resetConnection(): void
}

export const chooseNetworkDelayMs = ({ choices, faultRates }: SimulationContext): number =>
  DELAYS_MS[
    choices.chooseValue({ label: 'network delay', count: DELAYS_MS.length, probability: faultRates.networkDelay })
  ] ?? 0

/** One direction of a connection. Bytes arrive in order; the seed decides their delays and segmentation. */
export class Pipe {
  /** While true, nothing is delivered. */
  isHeld = false
  readonly #context: SimulationContext
  readonly #receiver: Receiver
  #queue: Segment[] = []
  #queuedBytes = 0
  #isScheduled = false
  #isReceiverFull = false
  #onDrain: (() => void) | null = null

  constructor(context: SimulationContext, receiver: Receiver) {
    this.#context = context
    this.#receiver = receiver
  }

  write(bytes: Buffer, onDrain: () => void): void {
    for (let offset = 0; offset < bytes.length; offset += WINDOW_BYTES)
      this.#queue.push(bytes.subarray(offset, offset + WINDOW_BYTES))
    this.#queuedBytes += bytes.length
    this.scheduleDelivery()
    if (this.#queuedBytes <= WINDOW_BYTES) onDrain()
    else this.#onDrain = onDrain
  }

  /** Bytes within the window are still delivered before `finalSegment`. Bytes beyond it are discarded. */
  close(finalSegment: 'end' | 'reset'): void {
    while (this.#queuedBytes > WINDOW_BYTES && this.#onDrain) this.#queuedBytes -= (this.#queue.pop() as Buffer).length
    this.#onDrain = null
    this.#queue.push(finalSegment)
    this.scheduleDelivery()
  }

  discard(): void {
    this.#queue = []
    this.#queuedBytes = 0
    this.isHeld = false
  }

  discardAndReset(): void {
    this.discard()
    this.close('reset')
  }

  /** Whether bytes have arrived that the receiver has not read. */
  get hasUnreadBytes(): boolean {
    return this.#isReceiverFull && this.#queuedBytes > 0
  }

  resume(): void {
    this.#isReceiverFull = false
    this.scheduleDelivery()
  }

  scheduleDelivery(): void {
    if (this.#isScheduled || !this.#canDeliver()) return
    this.#isScheduled = true
    this.#context.scheduler.setTimeout(chooseNetworkDelayMs(this.#context), () => {
      this.#isScheduled = false
      if (this.#canDeliver()) this.#deliverSegment()
      this.scheduleDelivery()
    })
  }

  #canDeliver(): boolean {
    if (this.#queue.length === 0 || this.isHeld || this.#receiver.isPartitioned()) return false
    return !this.#isReceiverFull || this.#queue.includes('reset')
  }

  /** One read usually returns all the writes that have arrived. */
  #coalesceSegments(firstSegment: Buffer): Buffer {
    const segments = [firstSegment]
    let sizeBytes = firstSegment.length
    for (const segment of this.#queue) {
      if (typeof segment === 'string' || sizeBytes + segment.length > WINDOW_BYTES) break
      segments.push(segment)
      sizeBytes += segment.length
    }
    const request = { label: 'separate read', count: segments.length, probability: this.#context.faultRates.split }
    const count = this.#context.choices.chooseValue(request) || segments.length
    this.#queue.splice(0, count - 1)
    return count === 1 ? firstSegment : Buffer.concat(segments.slice(0, count))
  }

  #deliverSegment(): void {
    const { choices, faultRates } = this.#context
    let segment = this.#queue.shift() as Segment
    if (typeof segment !== 'string') {
      if (choices.chooseValue({ label: 'reset', count: 2, probability: faultRates.reset })) {
        this.#receiver.resetConnection()
        return
      }
      segment = this.#coalesceSegments(segment)
      const splitOffset = choices.chooseValue({ label: 'split', count: segment.length, probability: faultRates.split })
      if (splitOffset > 0) this.#queue.unshift(segment.subarray(splitOffset))
      // Copy, as a real read does: the writer may reuse its buffer, and the reader must not rely on its alignment.
      segment = Buffer.from(splitOffset > 0 ? segment.subarray(0, splitOffset) : segment)
      this.#queuedBytes -= segment.length
    }
    // Set before the call, because `receiveSegment` may call `resume` synchronously.
    this.#isReceiverFull = true
    if (this.#receiver.receiveSegment(segment)) this.#isReceiverFull = false
    const onDrain = this.#onDrain
    if (onDrain && this.#queuedBytes <= WINDOW_BYTES) {
      this.#onDrain = null
      onDrain()
    }
  }
}
