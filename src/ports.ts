import type { Server } from 'node:http'
import type { Duplex, Readable, Writable } from 'node:stream'
import type { Dispatcher } from 'undici'

/**
 * The interfaces through which production code performs all I/O. `src/node` has the real implementations, `world` the
 * simulated ones.
 */
export interface Ports {
  disk: Disk
  locks: Locks
  clock: Clock
  entropy: Entropy
  network: Network
  launcher: Launcher
  log: Log
}

export type Env = Readonly<Record<string, string | undefined>>

/**
 * A system-call-level interface, so that atomic replace and group commit are production code under test. Errors have
 * Node's `code` (`ENOENT`, `ENOSPC`…). Created files and directories are accessible only to their owner.
 */
export interface Disk {
  open(path: string, mode: OpenMode): Promise<DiskFile>
  stat(path: string): Promise<FileStat>
  /** Synchronous `stat`, for a check that must directly precede a `writeSync`. */
  statSync(path: string): FileStat
  /** Returns the absolute path with every symbolic link resolved. */
  realPath(path: string): Promise<string>
  list(directory: string): Promise<string[]>
  /** Not recursive. Rejects with `EEXIST` if `path` exists. */
  makeDirectory(path: string): Promise<void>
  rename(from: string, to: string): Promise<void>
  unlink(path: string): Promise<void>
  /** Makes the creates, renames and unlinks in the directory `path` durable. */
  syncDirectory(path: string): Promise<void>
}

/**
 * `append` also allows reading and truncating, and creates a missing file. `overwrite` creates or truncates the file.
 * `update` opens an existing file for `writeAt`.
 */
export type OpenMode = 'read' | 'append' | 'overwrite' | 'update'

export interface FileStat {
  sizeBytes: number
  modifiedMs: number
  /** The inode number. It survives a rename, and may be reused once the file is deleted and closed. */
  fileId: number
}

export interface DiskFile {
  /** Returns the number of bytes read, which is 0 at the end of the file. */
  read(buffer: Uint8Array, position: number): Promise<number>
  /** Appends `bytes`. Returns the number of bytes written, which may be fewer if the disk is full. */
  write(bytes: Uint8Array): Promise<number>
  /** Synchronous `write`: a small append to the page cache costs less than a thread pool round trip. */
  writeSync(bytes: Uint8Array): number
  /** Overwrites existing bytes at `position`, which needs no free space except on a copy-on-write file system. */
  writeAt(bytes: Uint8Array, position: number): Promise<number>
  truncate(sizeBytes: number): Promise<void>
  /** After a failure the unsynced bytes may be lost, even if a later sync succeeds. */
  sync(): Promise<void>
  stat(): Promise<FileStat>
  close(): Promise<void>
}

export interface Locks {
  /**
   * Acquires an exclusive lock on `path`, creating the file if needed. Returns null if it is held. The lock is released
   * when its holder exits.
   */
  tryAcquire(path: string): Promise<Lock | null>
}

export interface Lock {
  release(): Promise<void>
}

export type Cancel = () => void

export interface Clock {
  /** Wall-clock time in milliseconds. It can jump forward or backward. */
  nowMs(): number
  /** Monotonic time in milliseconds, for measuring durations. */
  monotonicMs(): number
  setTimeout(delayMs: number, callback: () => void): Cancel
  /** Runs `callback` after the pending I/O events have been handled. */
  setImmediate(callback: () => void): void
}

export interface Entropy {
  getRandomBytes(count: number): Uint8Array
}

export interface Address {
  host: string
  port: number
}

export interface UpstreamOptions {
  /** The source of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, in upper or lower case. */
  env: Env
  agent: {
    allowH2?: boolean
    headersTimeout?: number
    bodyTimeout?: number
    keepAliveTimeout?: number
    keepAliveMaxTimeout?: number
  }
}

export interface SpanRecord {
  name: string
  startMs: number
  endMs: number
  attributes: Record<string, string | number | boolean | undefined>
  isError: boolean
  /** Only `traceparent` and `tracestate` are read. */
  parentHeaders: Readonly<Record<string, string | string[] | undefined>>
}

export interface SpanExporter {
  /** Queues `span`, and never waits for the collector. */
  exportSpan(span: SpanRecord): void
  /** Exports the queued spans. */
  close(): Promise<void>
}

export interface Network {
  /** Returns the bound address. */
  listen(server: Server, address: Address): Promise<Address>
  /**
   * Connects directly to the origin of `url`, never through a proxy. A connection failure is emitted as an `error`
   * event.
   */
  connect(url: URL): Duplex
  /** Creates a socket for a database driver, which connects it and may upgrade it to TLS. */
  createSocket(): Duplex & { connect(port: number, host: string): unknown }
  /** Creates the connection pool for the gateway's upstream requests. */
  createUpstreamDispatcher(options: UpstreamOptions): Promise<Dispatcher>
  /** Loads the OpenTelemetry SDK. `url` is a collector's OTLP endpoint for traces. Absent in the simulator. */
  openSpanExporter?(url: string): Promise<SpanExporter>
}

export interface LaunchOptions {
  argv: readonly string[]
  env: Env
  cwd?: string
  stdio: 'inherit' | 'pipe'
}

export type ExitStatus = { code: number; signal: null } | { code: null; signal: NodeJS.Signals }

export interface Child {
  /** Null when stdio is inherited. */
  pipes: { stdin: Writable; stdout: Readable; stderr: Readable } | null
  /** Settles once the child has exited and its remaining descendants have been terminated. */
  exited: Promise<ExitStatus>
  signal(name: NodeJS.Signals): void
}

export interface Launcher {
  /** Rejects with Node's `code` (`ENOENT`, `EACCES`) if the program cannot start. */
  launch(launch: LaunchOptions): Promise<Child>
}

export type LogFields = Readonly<Record<string, string | number | boolean | null | undefined>>

/** Fields are scalars, so that a request or error object containing a token or prompt cannot be logged by accident. */
export interface Log {
  info(fields: LogFields, message: string): void
  warn(fields: LogFields, message: string): void
  error(fields: LogFields, message: string): void
  /** Present if the log drops the lines that it cannot write. */
  getDroppedLineCount?(): number
}
