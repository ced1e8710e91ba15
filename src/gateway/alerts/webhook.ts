import { unescape as decodePercentEncoding } from 'node:querystring'
import type { Dispatcher } from 'undici'
import { withTimeout } from '../../io/time.ts'
import type { Cancel, Env, Ports } from '../../ports.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { escapeControlCharacters } from '../../protocol/text.ts'
import { generateUlid } from '../../protocol/tokens.ts'

const REQUEST_TIMEOUT_MS = 10_000
const FIRST_RETRY_DELAY_MS = 1000
const MAX_RETRY_DELAY_MS = 30_000
const MAX_QUEUED_ALERTS = 1000
/** A receiver that refuses one alert must not block the others for ever. Other failures are retried without limit. */
const MAX_REJECTIONS = 5
const SHUTDOWN_TIMEOUT_MS = 1000

export interface Alert {
  event: 'budget.threshold' | 'account.degraded' | 'account.recovered'
  /** The same in every delivery of one alert. The default is a new ULID. */
  id?: string
  /** Plain text. */
  text: string
  [field: string]: string | number | null | undefined
}

/** Coordinates the delivery of an alert that other replicas or a later process may also raise. */
export interface DeliveryGuard {
  /** Called before each attempt. Resolves to false to drop the alert. */
  claim(): Promise<boolean>
  /** Called once the receiver has accepted the alert or has finally rejected it. */
  complete(): Promise<void>
}

export interface AlertSender {
  isEnabled: boolean
  /** Queues `alert` and returns at once. Returns false if alerts are off or the queue is full. */
  sendAlert(alert: Alert, guard?: DeliveryGuard): boolean
  close(): Promise<void>
}

interface QueuedAlert {
  body: string
  guard: DeliveryGuard | undefined
  rejectionCount: number
  isSent: boolean
}

/** Slack interprets these three characters even with `mrkdwn` off, for example in `<!channel>`. */
const escapeForSlack = (text: string): string =>
  escapeControlCharacters(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')

const isRejection = (status: number): boolean => status < 500 && status !== 408 && status !== 429

/** Delivers alerts to `url` one at a time, in order, with exponential backoff. The URL is a secret and is never logged. */
export async function openAlertSender(
  { network, clock, entropy, log }: Pick<Ports, 'network' | 'clock' | 'entropy' | 'log'>,
  { url, proxyEnv }: { url: URL | null; proxyEnv: Env },
): Promise<AlertSender> {
  if (!url) return { isEnabled: false, sendAlert: () => false, close: async () => {} }
  const agent = { allowH2: false, headersTimeout: REQUEST_TIMEOUT_MS, bodyTimeout: REQUEST_TIMEOUT_MS }
  const dispatcher = await network.createUpstreamDispatcher({ env: proxyEnv, agent })
  const headers: Record<string, string> = { 'content-type': 'application/json' }
  if (url.username || url.password) {
    const credentials = `${decodePercentEncoding(url.username)}:${decodePercentEncoding(url.password)}`
    headers.authorization = `Basic ${Buffer.from(credentials).toString('base64')}`
  }
  const target = { origin: url.origin, path: url.pathname + url.search, method: 'POST', headers, reset: true }
  const queue: QueuedAlert[] = []
  let worker: Promise<void> | null = null
  let cancelRetry: Cancel | null = null
  let failureCount = 0
  let isClosed = false

  async function deliverAlert(alert: QueuedAlert): Promise<void> {
    if (!alert.isSent) {
      if (alert.guard && !(await alert.guard.claim())) return
      const { statusCode, body } = await dispatcher.request({
        ...target,
        body: alert.body,
      } as Dispatcher.RequestOptions)
      body.on('error', () => {}).destroy()
      const isAccepted = statusCode < 300
      if (!isAccepted && !(isRejection(statusCode) && ++alert.rejectionCount >= MAX_REJECTIONS))
        throw Object.assign(new Error('the webhook did not accept the alert'), { code: `HTTP_${statusCode}` })
      if (!isAccepted)
        log.error({ status_code: statusCode, alert: alert.body }, 'the webhook rejected an alert; it is dropped')
      alert.isSent = true
    }
    await alert.guard?.complete()
  }

  async function drainQueue(): Promise<void> {
    try {
      for (let alert = queue[0]; alert; alert = queue[0]) {
        await deliverAlert(alert)
        queue.shift()
        if (failureCount > 0) log.info({}, 'alerts are delivered again')
        failureCount = 0
      }
    } catch (error) {
      if (failureCount === 0) log.warn({ code: getErrorCode(error) }, 'could not deliver an alert; retrying')
      const delayMs = Math.min(FIRST_RETRY_DELAY_MS * 2 ** failureCount++, MAX_RETRY_DELAY_MS)
      if (!isClosed) cancelRetry = clock.setTimeout(delayMs, startWorker)
    }
    worker = null
  }

  function startWorker(): void {
    cancelRetry = null
    worker = drainQueue()
  }

  return {
    isEnabled: true,
    sendAlert({ event, id = generateUlid(clock.nowMs(), entropy), text, ...fields }, guard) {
      if (isClosed || queue.length >= MAX_QUEUED_ALERTS) return false
      const body = JSON.stringify({ event, id, text: escapeForSlack(text), mrkdwn: false, ...fields })
      queue.push({ body, guard, rejectionCount: 0, isSent: false })
      if (!worker && !cancelRetry) startWorker()
      return true
    },
    async close() {
      isClosed = true
      cancelRetry?.()
      if (worker) await withTimeout(clock, SHUTDOWN_TIMEOUT_MS, worker)
      if (queue.length > 0) log.warn({ count: queue.length }, 'stopped with undelivered alerts')
      await dispatcher.destroy()
    },
  }
}
