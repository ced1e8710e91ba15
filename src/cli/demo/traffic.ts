import { setTimeout as sleep } from 'node:timers/promises'
import { buildMessageBody } from '../../../world/actors/requests.ts'
import type { Lease } from '../../index.ts'
import { sendHttpRequest } from '../../io/http-client.ts'
import { API_REPO, type DemoEnvironment, REPO, WEBSITE_REPO } from './environment.ts'
import { TRUNCATE_HEADER, USAGE_SCALE_HEADER } from './mock-provider.ts'

/** Keeps an idle demo within its budgets for hours. */
const BACKGROUND_USAGE_SCALE = 0.15
const LOOPING_AGENT_CAP_USD = 10

export const WORKERS = [
  { repo: REPO, role: 'implementer', flags: [] },
  { repo: REPO, role: 'planner', flags: ['--model', 'claude-opus-4-8'] },
  { repo: REPO, role: 'reviewer', flags: ['--model', 'claude-sonnet-4-6'] },
  { repo: REPO, role: 'explorer', flags: [] },
  { repo: API_REPO, role: 'implementer', flags: ['--model', 'claude-opus-4-8'] },
  { repo: API_REPO, role: 'reviewer', flags: ['--model', 'claude-sonnet-4-6'] },
  { repo: WEBSITE_REPO, role: 'implementer', flags: ['--model', 'claude-sonnet-4-6'] },
]
type Worker = (typeof WORKERS)[number]

export const sendMessage = (
  { ports }: DemoEnvironment,
  { routeEnv, route, signal }: Lease,
  { usageScale = 1, stream = false, truncate = false },
) =>
  sendHttpRequest(ports, {
    method: 'POST',
    url: new URL(`${routeEnv.ANTHROPIC_BASE_URL}/v1/messages`),
    headers: {
      authorization: `Bearer ${routeEnv.ANTHROPIC_AUTH_TOKEN}`,
      'content-type': 'application/json',
      [USAGE_SCALE_HEADER]: String(usageScale),
      ...(truncate && { [TRUNCATE_HEADER]: '1' }),
    },
    body: JSON.stringify(buildMessageBody(route.model ?? undefined, { stream })),
    timeoutMs: 60_000,
    signal,
  })

/** A reviewer works on the pull request of `issue`. */
export const buildLeaseRequest = ({ repo, role, flags }: Worker, issue: number) => ({
  ...{ repo, role, argv: ['claude', ...flags] },
  issue,
  pr: role === 'reviewer' ? issue + 300 : undefined,
})

/**
 * Runs each worker until the process exits, and one looping agent until it is stopped or reaches its cap. Resolves once
 * each has attempted its first lease.
 */
export function startBackgroundTraffic(environment: DemoEnvironment): Promise<unknown> {
  const { factory } = environment

  async function runWorker(worker: Worker, index: number, onStarted: () => void): Promise<never> {
    const waitBetweenRequests = () => sleep(1500 + index * 900)
    const sendAgentRequests = async (lease: Lease) => {
      for (let turn = 0; turn < 12; turn++) {
        const { status } = await sendMessage(environment, lease, {
          usageScale: BACKGROUND_USAGE_SCALE,
          stream: turn > 0,
        })
        onStarted()
        await waitBetweenRequests()
        if (status !== 200) return
      }
    }
    // Retry on any error, because the user may change the policies, budgets or settings at any time.
    for (;;)
      await factory
        .lease(buildLeaseRequest(worker, 120 + index), sendAgentRequests)
        .catch(waitBetweenRequests)
        .then(onStarted)
  }

  function runLoopingAgent(onStarted: () => void) {
    const worker = { repo: API_REPO, role: 'debugger', flags: ['--model', 'claude-opus-4-8'] }
    const request = { ...buildLeaseRequest(worker, 131), maxCostUsd: LOOPING_AGENT_CAP_USD }
    const runLoop = async (lease: Lease) => {
      while ((await sendMessage(environment, lease, {})).status === 200) {
        onStarted()
        await sleep(3000)
      }
    }
    factory.lease(request, runLoop).then(onStarted, onStarted)
  }

  return Promise.all([
    ...WORKERS.map((worker, index) => new Promise<void>((onStarted) => runWorker(worker, index, onStarted))),
    new Promise<void>(runLoopingAgent),
  ])
}
