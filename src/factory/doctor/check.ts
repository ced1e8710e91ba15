/**
 * `fail`: spawns or writes are being rejected, or a record is corrupt. `warn`: functional, but possibly misconfigured.
 */
export interface DiagnosticCheck {
  name: string
  status: 'ok' | 'warn' | 'fail'
  detail: string
  hint: string | null
}

const createCheckFactory =
  (status: DiagnosticCheck['status']) =>
  (name: string, detail: string, hint: string): DiagnosticCheck => ({ name, status, detail, hint })

export const createPassedCheck = (name: string, detail: string): DiagnosticCheck => ({
  name,
  status: 'ok',
  detail,
  hint: null,
})
export const createWarningCheck = createCheckFactory('warn')
export const createFailedCheck = createCheckFactory('fail')
