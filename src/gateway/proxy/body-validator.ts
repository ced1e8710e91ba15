import { isUtf8 } from 'node:buffer'
import type { Clock } from '../../ports.ts'
import type { BodySchema } from '../apis/body-schema.ts'
import type { RefusalCode } from './errors.ts'
import { JsonScanner, type ScanResult } from './json-scanner.ts'
import { PADDING_BYTES } from './json-tokens.ts'
import type { ScannedValues } from './scanned-values.ts'

/** At most about 20 ms of work before yielding to the event loop. */
const SLICE_BYTES = 1536 * 1024
/** A chunk is at most 64 KiB, unless it was concatenated from small chunks. */
const CHUNKS_PER_SLICE = 64
const PADDING = new Uint8Array(PADDING_BYTES)
const MIN_SCAN_BUFFER_BYTES = 16 * 1024
const MAX_POOLED_SCAN_BUFFER_BYTES = 4 * 1024 * 1024

export type BodyValidationResult = { refusal: null; values: ScannedValues } | { refusal: RefusalCode }

/**
 * Contiguous copy of the request body for `scanner`. The original chunks are forwarded, so `bytes` is reusable as soon
 * as validation ends.
 */
interface ScanBuffer {
  scanner: JsonScanner
  bytes: Buffer
}

export interface BodyValidator {
  /** Calls `done` synchronously, unless the body is large enough to be validated in slices. */
  validateRequestBody(chunks: readonly Buffer[], schema: BodySchema, done: (result: BodyValidationResult) => void): void
  /** Returns the values in the body prefix `chunks`. Used only for the ledger; it validates nothing. */
  scanPrefix(chunks: readonly Buffer[], schema: BodySchema): ScannedValues
}

export function createBodyValidator(clock: Clock): BodyValidator {
  let pooledBuffer: ScanBuffer | null = null
  /** Large bodies are validated one at a time, so that only one has a second copy in memory. */
  const jobQueue: Array<{ slices: Generator<void, BodyValidationResult>; done(result: BodyValidationResult): void }> =
    []

  function acquireScanBuffer(sizeBytes: number, schema: BodySchema): ScanBuffer {
    const scanBuffer = pooledBuffer ?? { scanner: new JsonScanner(), bytes: Buffer.alloc(0) }
    pooledBuffer = null
    const neededBytes = sizeBytes + PADDING_BYTES
    if (scanBuffer.bytes.length < neededBytes) {
      scanBuffer.bytes = Buffer.allocUnsafeSlow(Math.max(MIN_SCAN_BUFFER_BYTES, Math.ceil(neededBytes * 1.25)))
    }
    scanBuffer.bytes.set(PADDING, sizeBytes)
    scanBuffer.scanner.start(scanBuffer.bytes, sizeBytes, schema)
    return scanBuffer
  }

  function finishScan(
    scanBuffer: ScanBuffer,
    sizeBytes: number,
    result: Exclude<ScanResult, 'paused'>,
  ): BodyValidationResult {
    const refusal = isUtf8(scanBuffer.bytes.subarray(0, sizeBytes)) ? result : 'body-not-json-object'
    if (scanBuffer.bytes.length <= MAX_POOLED_SCAN_BUFFER_BYTES) pooledBuffer = scanBuffer
    return refusal === 'ok' ? { refusal: null, values: scanBuffer.scanner.values } : { refusal }
  }

  /** Each `yield` returns control to the event loop. */
  function* validateInSlices(chunks: readonly Buffer[], schema: BodySchema): Generator<void, BodyValidationResult> {
    const sizeBytes = sumChunkLengths(chunks)
    const scanBuffer = acquireScanBuffer(sizeBytes, schema)
    for (let chunkIndex = 0, offset = 0; chunkIndex < chunks.length; chunkIndex += CHUNKS_PER_SLICE) {
      offset = copyChunks(chunks.slice(chunkIndex, chunkIndex + CHUNKS_PER_SLICE), scanBuffer, offset)
      yield
    }
    for (;;) {
      const result = scanBuffer.scanner.run(SLICE_BYTES)
      yield
      if (result !== 'paused') return finishScan(scanBuffer, sizeBytes, result)
    }
  }

  function runNextSlice(): void {
    const job = jobQueue[0]
    const step = job?.slices.next()
    if (step?.done) jobQueue.shift()
    if (jobQueue.length > 0) clock.setImmediate(runNextSlice)
    if (step?.done) job?.done(step.value)
  }

  return {
    validateRequestBody(chunks, schema, done) {
      const sizeBytes = sumChunkLengths(chunks)
      if (sizeBytes < SLICE_BYTES) {
        const scanBuffer = acquireScanBuffer(sizeBytes, schema)
        copyChunks(chunks, scanBuffer, 0)
        const result = scanBuffer.scanner.run(SLICE_BYTES)
        if (result !== 'paused') return done(finishScan(scanBuffer, sizeBytes, result))
      }
      if (jobQueue.push({ slices: validateInSlices(chunks, schema), done }) === 1) clock.setImmediate(runNextSlice)
    },

    scanPrefix(chunks, schema) {
      const scanBuffer = acquireScanBuffer(sumChunkLengths(chunks), schema)
      copyChunks(chunks, scanBuffer, 0)
      scanBuffer.scanner.run(SLICE_BYTES)
      pooledBuffer = scanBuffer
      return scanBuffer.scanner.values
    },
  }
}

const sumChunkLengths = (chunks: readonly Buffer[]): number => chunks.reduce((sum, chunk) => sum + chunk.length, 0)

/** Returns the offset after the last chunk. */
function copyChunks(chunks: readonly Buffer[], { bytes }: ScanBuffer, startOffset: number): number {
  let offset = startOffset
  for (const chunk of chunks) {
    bytes.set(chunk, offset)
    offset += chunk.length
  }
  return offset
}
