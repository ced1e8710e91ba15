import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import type { World } from '../../world/index.ts'

export interface AlertReceiver {
  /** The response to the next deliveries. `stall` sends none. */
  behaviour: number | 'stall'
  /** The body of every delivery, and of those that got status 200. */
  attempted: Array<Record<string, unknown>>
  accepted: Array<Record<string, unknown>>
}

/** Starts a webhook receiver, and configures each gateway's next start to use it. */
export async function startAlertReceiver({ gateway, host }: World): Promise<AlertReceiver> {
  const receiver: AlertReceiver = { behaviour: 200, attempted: [], accepted: [] }
  const server = createServer(async (request, response) => {
    const alert = (await json(request).catch(() => null)) as Record<string, unknown> | null
    if (alert) receiver.attempted.push(alert)
    if (!alert || receiver.behaviour === 'stall') return
    if (receiver.behaviour === 200) receiver.accepted.push(alert)
    response.writeHead(receiver.behaviour).end()
  })
  for (const replica of gateway.replicas)
    replica.env = { ...replica.env, GATEWAY_ALERT_WEBHOOK_URL: 'http://alerts.test/hooks/secret-path' }
  await host('alerts.test').startProcess().ports.network.listen(server, { host: '0.0.0.0', port: 80 })
  return receiver
}
