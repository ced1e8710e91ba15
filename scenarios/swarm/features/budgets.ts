import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { buildMessageBody, buildMintRequest, MODEL, type SimGateway } from '../../../world/index.ts'
import { OVERLOADED } from '../../accounts/_support.ts'
import { startAlertReceiver } from '../../budgets/_receiver.ts'
import { defineAction, defineFeature, indexArbitrary as index } from '../_feature.ts'
import { pickItem } from '../_swarm.ts'

const REPOS = ['swarm/budgets-a', 'swarm/budgets-b']
const ACCOUNT_IDS = ['funded-1', 'funded-2']
const ROLES = ['planner', 'implementer']
/** A dead replica's claim on an alert lapses after a minute, and the next scan is up to a minute later. */
const ALERT_TIMEOUT_MS = 130_000

const replica = fc.nat(1)
const budgetId = fc.constantFrom('first', 'first', 'second', 'third')
const keyParameters = {
  repoIndex: fc.nat(1),
  roleIndex: fc.nat(1),
  maxCostUsd: fc.constantFrom(null, null, 0.012),
  replica,
}

type KeyParameters = { repoIndex: number; roleIndex: number; maxCostUsd: number | null; replica: number }

/** Clients race for overlapping budgets while an operator changes them. The invariants check the spend and refusals. */
export default defineFeature({
  name: 'budgets',
  sometimes: [
    'a budget refused a request',
    'a key limit refused a request',
    'a budget held a mint',
    'a crash was charged to a budget',
    'a budget alerted',
  ],
  actions: {
    setBudget: defineAction(4, {
      id: budgetId,
      limitUsd: fc.constantFrom(0.012, 0.025, 0.025, 0.05, 1, 0),
      period: fc.constantFrom('month', 'day', 'total'),
      per: fc.constantFrom(null, null, 'repo', 'principal', 'account', 'issue', 'pr'),
      narrowedBy: fc.constantFrom(null, null, 'repo', 'role', 'account'),
      maxConcurrent: fc.constantFrom(null, null, 1, 2),
      maxPerMinute: fc.constantFrom(null, null, null, 1, 3),
      action: fc.constantFrom('refuse', 'refuse', 'refuse', 'warn'),
      replica,
    }),
    removeBudget: defineAction(1, { id: budgetId, replica }),
    mint: defineAction(2, keyParameters),
    burst: defineAction(9, {
      index,
      replica,
      count: fc.constantFrom(1, 2, 4),
      stream: fc.boolean(),
      failsOver: fc.constantFrom(false, false, true),
    }),
    abandon: defineAction(2, { index, replica, afterMs: fc.constantFrom(2, 8, 40) }),
  },
  createDriver(swarm) {
    const { gateway, accounts, budgets, upstream, store, choose, sleep, reached, elapsedMs } = swarm.world
    const tokens: string[] = []
    const pendingFailures = new Set<string>()
    let hasSetRate = false
    let [mintCount, requestCount] = [0, 0]
    accounts.configure(
      ACCOUNT_IDS.map((id) => ({ id, repo_ids: REPOS })),
      'budgets',
    )
    const receiverStarted = startAlertReceiver(swarm.world)
    swarm.responders.push(({ body }) =>
      pendingFailures.delete(/budgets-request-\d+/.exec(String(body))?.[0] ?? '') ? OVERLOADED : undefined,
    )

    async function mintKey({ repoIndex, roleIndex, maxCostUsd, replica }: KeyParameters): Promise<void> {
      const repo = REPOS[repoIndex] ?? ''
      const fields = {
        repo,
        repo_slug: repo.replace('/', '-'),
        principal_id: ROLES[roleIndex],
        issue_number: mintCount % 3 || null,
        ttl_seconds: 86_400,
      }
      const request = {
        ...buildMintRequest(`budgets-${++mintCount}`, { ...fields, max_cost_usd: maxCostUsd ?? undefined }),
        account_pool: ACCOUNT_IDS,
        fallback_on: ['unavailable', 'credit_exhausted'],
      }
      const response = await swarm.awaitResponse(swarm.getGateway(replica).control('POST', '/control/v3/keys', request))
      if (response?.json.token) tokens.push(response.json.token)
      if (response?.json.decision?.reason === 'budget-exhausted') reached('a budget held a mint')
    }

    async function sendRequest(target: SimGateway, token: string, stream: boolean, failsOver: boolean) {
      const marker = `budgets-request-${++requestCount}`
      if (failsOver) pendingFailures.add(marker)
      const body = buildMessageBody(MODEL, { stream, system: `${marker}.` })
      const response = await target.send(token, { body }).catch((error: unknown) => swarm.assertExpectedFailure(error))
      if (response?.status === 402) {
        reached(response.text.includes('This key') ? 'a key limit refused a request' : 'a budget refused a request')
        assert(!upstream.requests.some((request) => request.body.includes(`${marker}.`)), 'a forwarded request got 402')
      } else if (hasSetRate && response?.json?.detail === 'budget-wait-timeout') return response.status
      else if (!swarm.mayFail)
        assert(response?.status === 200 || (failsOver && response?.status === 529), `a request got ${response?.text}`)
      return response?.status
    }

    async function checkAlerts(): Promise<void> {
      const { accepted } = await receiverStarted
      const expectedAlerts = (await budgets.list()).flatMap(({ id, limit_usd, usage }) =>
        usage
          .filter(({ spent_usd }) => limit_usd && spent_usd >= limit_usd)
          .map(({ key, period_start }) => `${id} ${key} ${period_start}`),
      )
      const listMissing = () =>
        expectedAlerts.filter(
          (expected) =>
            !accepted.some(
              (alert) => alert.percent === 100 && `${alert.budget_id} ${alert.key} ${alert.period_start}` === expected,
            ),
        )
      for (const deadlineMs = elapsedMs() + ALERT_TIMEOUT_MS; listMissing().length > 0; await sleep(5000))
        assert(elapsedMs() < deadlineMs, `no alert was delivered for ${listMissing()}`)
      if (expectedAlerts.length > 0) reached('a budget alerted')
    }

    return {
      async prepareInitialState() {
        await receiverStarted
        await mintKey({ repoIndex: 0, roleIndex: 0, maxCostUsd: null, replica: 0 })
        await mintKey({ repoIndex: 1, roleIndex: 1, maxCostUsd: choose.oneOf('key limit', [null, 0.02]), replica: 1 })
        const limitUsd = choose.oneOf('first limit', [0.03, 0.06, null])
        if (limitUsd) await budgets.set({ id: 'first', limit_usd: limitUsd, match: { repo_ids: REPOS } })
      },
      actions: {
        async setBudget({ id, limitUsd, period, per, narrowedBy, maxConcurrent, maxPerMinute, action, replica }) {
          const match = {
            repo_ids: [narrowedBy === 'repo' ? REPOS[0] : 'swarm/budgets-*'],
            principal_ids: narrowedBy === 'role' ? ['plan*'] : [],
            account_ids: narrowedBy === 'account' ? [ACCOUNT_IDS[0]] : [],
          }
          // A rate is counted in memory, and its long waits would cost many statements on PostgreSQL.
          const rate = store === 'file' ? maxPerMinute : null
          hasSetRate ||= rate !== null
          const budget = {
            max_requests_per_minute: rate,
            limit_usd: limitUsd,
            period,
            per,
            match,
            max_concurrent_requests: maxConcurrent,
            action,
          }
          const response = await swarm.awaitResponse(budgets.send('PUT', id, budget, swarm.getGateway(replica)))
          if (response) assert.equal(response.status, 200, response.text)
        },
        removeBudget: ({ id, replica }) =>
          swarm.awaitResponse(budgets.send('DELETE', id, undefined, swarm.getGateway(replica))),
        mint: mintKey,
        burst: ({ index, replica, count, stream, failsOver }) =>
          Promise.all(
            Array.from({ length: count }, (_, offset) =>
              sendRequest(swarm.getGateway(replica + offset), pickItem(tokens, index) ?? '', stream, failsOver),
            ),
          ),
        async abandon({ index, replica, afterMs }) {
          const { outgoing } = swarm.getGateway(replica).open(pickItem(tokens, index) ?? '')
          outgoing.end(JSON.stringify(buildMessageBody(MODEL, { stream: true })))
          await sleep(afterMs)
          outgoing.destroy()
        },
      },
      async checkFinalState() {
        await checkAlerts()
        const isCharged = gateway
          .ledger()
          .some((row) => row.failure_reason === 'gateway-crashed' && REPOS.includes(row.repo ?? ''))
        if (isCharged && (await budgets.list()).length > 0) reached('a crash was charged to a budget')
        const status = await sendRequest(swarm.getGateway(1), tokens[0] ?? '', true, false)
        assert(status === 200 || status === 402, `the last request got ${status}`)
      },
    }
  },
})
