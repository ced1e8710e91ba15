const MUTATING_CALLS = [
  'create',
  'write',
  'write-at',
  'truncate',
  'sync',
  'rename',
  'unlink',
  'mkdir',
  'sync-directory',
] as const

export interface DiskOperation {
  /** `create` is an open that creates or truncates a file. For `rename`, `path` is the destination. */
  call: (typeof MUTATING_CALLS)[number] | 'open' | 'read' | 'stat' | 'list' | 'close' | 'lock'
  path: string
}

export const isMutatingOperation = ({ call }: DiskOperation): boolean =>
  (MUTATING_CALLS as readonly string[]).includes(call)

export const needsSpace = (operation: DiskOperation): boolean =>
  isMutatingOperation(operation) && !['unlink', 'truncate', 'write-at'].includes(operation.call)

export const describeOperation = ({ call, path }: DiskOperation): string =>
  `${call} ${path.slice(path.lastIndexOf('/') + 1) || '/'}`

export function createSystemError(code: string, syscall: string): Error {
  // The stack would show only the simulator, and capturing it costs more than the failed operation.
  const { stackTraceLimit } = Error
  Error.stackTraceLimit = 0
  const error = Object.assign(new Error(`${code}: simulated, ${syscall}`), { code, syscall })
  Error.stackTraceLimit = stackTraceLimit
  return error
}
