import type { InvariantContext } from './invariant.ts'

const LOCK_NAME_BY_FILE_NAME: Record<string, string> = {
  'policies.json': 'policy-mutation.lock',
  'policy-audit.jsonl': 'policy-mutation.lock',
  'policy-journal.json': 'policy-mutation.lock',
  'mint.jsonl': 'gateway.lock',
  'request-journal.jsonl': 'gateway.lock',
}

/** Checks that a process which has taken a file's lock never changes that file without holding it. */
export function watchLocks({ context, reportViolation }: InvariantContext): void {
  const isHeldByKey = new Map<string, boolean>()
  context.on('lock', (process, path, isHeld) => isHeldByKey.set(`${process.hostName} ${process.id} ${path}`, isHeld))
  context.on('disk-change', (process, call, path) => {
    const nameIndex = path.lastIndexOf('/') + 1
    const fileName = path.slice(nameIndex)
    const lockPath = path.slice(0, nameIndex) + (LOCK_NAME_BY_FILE_NAME[fileName] ?? `${fileName}.lock`)
    if (isHeldByKey.get(`${process.hostName} ${process.id} ${lockPath}`) === false)
      reportViolation('writes-hold-their-lock', `${call} ${fileName} ran after its lock was released`)
  })
}
