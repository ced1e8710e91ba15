import { redactText } from './secrets.ts'

/**
 * `refused`: a valid request was declined. `usage`: invalid arguments or configuration. `simulator`: an internal
 * MockWorld error.
 */
export type FailureKind = 'refused' | 'usage' | 'simulator'

/**
 * A user-facing error: `message` states the cause in one line and `hint` states the fix. Secrets are redacted from
 * both.
 */
export class Failure extends Error {
  readonly kind: FailureKind
  readonly hint: string

  constructor(kind: FailureKind, cause: string, hint: string) {
    super(redactText(cause))
    this.name = new.target.name
    this.kind = kind
    this.hint = redactText(hint)
  }
}

/** Returns the `code` of a system error, such as `ENOENT`. Unlike `message`, it never contains input. */
export function getErrorCode(error: unknown): string {
  const code = (error as { code?: unknown } | null)?.code
  return typeof code === 'string' ? code : 'unknown-error'
}
