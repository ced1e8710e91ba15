import { write, writeSync } from 'node:fs'
import { pino } from 'pino'
import type { Log } from '../ports.ts'

const STDERR_FD = 2
/** Lines are dropped while this many characters are waiting for a slow reader. */
const MAX_QUEUED_LENGTH = 4 * 1024 * 1024
const BUSY_RETRY_MS = 20

/**
 * Writes lines to stderr asynchronously, so that a full disk or a stalled pipe never blocks or ends the process. Calls
 * `onDrop` with the number of lines that it discards, and `onDrain` when it has written all the others.
 */
function createLossyDestination(onDrop: (lineCount: number) => void, onDrain: () => void) {
  let queuedText = ''
  let isWriting = false
  /** Terminates the line that a failed write left incomplete. */
  let separator = ''

  function writeQueuedText(): void {
    const bytes = Buffer.from(separator + queuedText)
    isWriting = true
    queuedText = ''
    writeRemainingBytes(bytes, 0)
  }

  function writeRemainingBytes(bytes: Buffer, offset: number): void {
    write(STDERR_FD, bytes, offset, bytes.length - offset, null, (error, writtenBytes) => {
      if (error?.code === 'EAGAIN') return void setTimeout(writeRemainingBytes, BUSY_RETRY_MS, bytes, offset).unref()
      if (!error && offset + writtenBytes < bytes.length) return writeRemainingBytes(bytes, offset + writtenBytes)
      if (error) onDrop(bytes.toString('latin1', Math.max(offset, separator.length)).split('\n').length - 1)
      if (!error || offset > 0) separator = error && bytes[offset - 1] !== 0x0a ? '\n' : ''
      isWriting = false
      if (queuedText !== '') writeQueuedText()
      else if (!error) onDrain()
    })
  }

  process.on('exit', () => {
    try {
      if (queuedText !== '') writeSync(STDERR_FD, queuedText)
    } catch {}
  })

  return {
    write(line: string): void {
      if (queuedText.length >= MAX_QUEUED_LENGTH) onDrop(1)
      else queuedText += line
      if (!isWriting) writeQueuedText()
    },
  }
}

/** Creates a server logger that writes JSON lines to stderr. It reports dropped lines once it can write again. */
export function createServerLog(name: string): Log {
  let droppedCount = 0
  let reportedCount = 0
  const destination = createLossyDestination(
    (lineCount) => {
      droppedCount += lineCount
    },
    () => {
      if (droppedCount === reportedCount) return
      reportedCount = droppedCount
      log.warn({ dropped_line_count: droppedCount }, 'log lines were dropped because stderr could not be written')
    },
  )
  const log = pino(
    { name, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    destination,
  )
  // A server also prints its start-up notes to these streams, and must outlive a failure to write them.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => {})
  return Object.assign(log, { getDroppedLineCount: () => droppedCount })
}
