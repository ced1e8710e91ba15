import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import {
  buildMessageBody,
  buildMintRequest,
  getAccountKey,
  MODEL,
  OPERATOR_TOKEN,
  type UpstreamRequest,
} from '../../../world/index.ts'
import { buildProviderError, NO_CREDIT, OVERLOADED, RATE_LIMITED } from '../../accounts/_support.ts'
import { buildStreamResponse } from '../../proxy/_support.ts'
import { defineAction, defineFeature, indexArbitrary as index } from '../_feature.ts'
import { pickItem } from '../_swarm.ts'

const REPO = 'swarm/accounts'
const ACCOUNT_IDS = ['a', 'b', 'c']
const ALL_CAUSES = ['credit_exhausted', 'rate_limited', 'unavailable']
const ADDITIONAL_MODEL = 'claude-haiku-4-5'
/** Keyed by failover cause. `timeout` and `reset` never fail over. */
const FAILURES = {
  credit_exhausted: NO_CREDIT,
  rate_limited: RATE_LIMITED,
  unavailable: OVERLOADED,
  timeout: buildProviderError(504, 'timeout_error'),
  reset: buildStreamResponse([], { termination: 'reset' }),
}
type Failure = keyof typeof FAILURES

const FAILURE_OPTIONS = [null, ...(Object.keys(FAILURES) as Failure[])]
const replica = fc.nat(1)
const accountId = fc.constantFrom('a', 'a', 'b', 'c')

interface TrackedKey {
  token: string
  pool: string[]
  causes: string[]
}

/** Clients use keys that may fail over, while accounts fail and an operator disables, reassigns and rotates them. */
export default defineFeature({
  name: 'accounts',
  sometimes: [
    'a request failed over',
    'a failover ended in an error',
    'a disabled account was refused',
    'a key was rotated',
  ],
  actions: {
    mint: defineAction(3, {
      pool: fc.shuffledSubarray([...ACCOUNT_IDS, 'foreign'], { minLength: 1 }),
      causes: fc.oneof(fc.constant(ALL_CAUSES), fc.subarray(ALL_CAUSES)),
      replica,
    }),
    request: defineAction(10, {
      index,
      replica,
      stream: fc.boolean(),
      model: fc.constantFrom(MODEL, ADDITIONAL_MODEL),
    }),
    setFailure: defineAction(5, { accountId, failure: fc.constantFrom(...FAILURE_OPTIONS) }),
    setState: defineAction(3, {
      accountId,
      replica,
      state: fc.constantFrom('enabled', 'disabled', 'disabled', 'draining'),
    }),
    rotate: defineAction(1, { accountId }),
    reassign: defineAction(1, { accountId }),
  },
  createDriver(swarm) {
    const { accounts, gateway, upstream, choose, reached } = swarm.world
    const keys: TrackedKey[] = []
    const failures = new Map<string, Failure | null>()
    const failedAttempts = new Map<UpstreamRequest, Failure>()
    /** The accounts whose state or repositories an operator has tried to change. */
    const changedIds = new Set<string>()
    const writtenGenerations = new Map(ACCOUNT_IDS.map((id) => [id, 1]))
    const reloadedGenerations = new Map(writtenGenerations)
    let [mintCount, requestCount] = [0, 0]

    const configureAccounts = (reassignedId?: string) =>
      accounts.configure(
        ['foreign', ...ACCOUNT_IDS].map((id) => ({
          id,
          repo_ids: [id === 'foreign' || id === reassignedId ? 'swarm/foreign' : REPO],
          ...(id === 'a' && { max_concurrent_requests: 1 }),
        })),
        'accounts',
      )
    configureAccounts()
    swarm.responders.push((request) => {
      const failure = failures.get(request.accountId)
      if (failure) failedAttempts.set(request, failure)
      return failure ? FAILURES[failure] : undefined
    })

    async function reloadAccounts(): Promise<void> {
      const generations = new Map(writtenGenerations)
      const errors = await accounts.reload().catch((error: unknown) => swarm.assertExpectedFailure(error))
      if (errors?.length !== 0) return assert(swarm.mayFail, errors?.[0]?.detail ?? 'the reload failed')
      for (const [id, generation] of generations)
        reloadedGenerations.set(id, Math.max(generation, reloadedGenerations.get(id) as number))
    }

    async function mintKey({ pool, causes, replica }: Omit<TrackedKey, 'token'> & { replica: number }) {
      const response = await swarm.awaitResponse(
        swarm.getGateway(replica).control('POST', '/control/v3/keys', {
          ...buildMintRequest(`accounts-${++mintCount}`, {
            repo: REPO,
            repo_slug: 'swarm-accounts',
            ttl_seconds: 86_400,
          }),
          ...{ account_pool: pool, fallback_on: causes, additional_models: [ADDITIONAL_MODEL] },
        }),
      )
      const { token, decision } = response?.json ?? {}
      if (token) keys.push({ token, causes, pool: causes.length > 0 ? pool : [decision.account_id] })
      else if (response && !swarm.mayFail)
        assert(!pool.some(isUsable), `a usable account was not bound: ${decision.reason}`)
    }

    const isUsable = (id: string) => id !== 'foreign' && !changedIds.has(id)

    async function sendRequest(key: TrackedKey, options: { replica: number; stream: boolean; model: string }) {
      const [marker, minGenerations] = [`accounts-${++requestCount}.`, new Map(reloadedGenerations)]
      const body = buildMessageBody(options.model, { stream: options.stream, system: marker })
      const response = await swarm
        .getGateway(options.replica)
        .send(key.token, { body })
        .catch(() => null)
      const attempts = upstream.requests.filter((request) => request.body.includes(marker))
      for (const { accountId: id, headers } of attempts) {
        const generation = Number(/\d+/.exec(String(headers['x-api-key'])))
        assert.equal(headers['x-api-key'], getAccountKey(id, generation))
        assert(generation >= (minGenerations.get(id) as number), `${id} was sent a key that had been rotated`)
        if (generation > 1) reached('a key was rotated')
      }
      if (response?.json?.detail === 'account-disabled') reached('a disabled account was refused')
      if (attempts.length > 1)
        reached(response?.status === 200 ? 'a request failed over' : 'a failover ended in an error')
      if (swarm.mayFail) return response?.status

      const causes = attempts.map((attempt) => failedAttempts.get(attempt))
      const lastCause = causes.pop()
      for (const cause of causes) assert(key.causes.includes(cause as string), `a request failed over for ${cause}`)
      if (attempts.length === 0) {
        assert.match(response?.json.detail, /^account-(?:disabled|not-allowed)$/)
        assert(!key.causes.includes('unavailable') || !key.pool.some(isUsable), 'a usable account was not tried')
      } else if (lastCause !== 'reset') assert.equal(response?.status, lastCause ? FAILURES[lastCause].status : 200)
      if (key.causes.includes(lastCause as string)) {
        const untriedIds = key.pool.filter((id) => !attempts.some((attempt) => attempt.accountId === id))
        assert.deepEqual(untriedIds.filter(isUsable), [], 'a usable account was not tried')
      }
      return response?.status
    }

    return {
      async prepareInitialState() {
        await mintKey({ pool: ['foreign', ...ACCOUNT_IDS], causes: ALL_CAUSES, replica: 0 })
        await mintKey({ pool: ['a', 'b'], causes: ['credit_exhausted', 'rate_limited'], replica: 1 })
        for (const id of ['a', 'b']) failures.set(id, choose.oneOf(`first failure of ${id}`, FAILURE_OPTIONS))
      },
      actions: {
        mint: mintKey,
        request: (parameters) => sendRequest(pickItem(keys, parameters.index) as TrackedKey, parameters),
        setFailure: async ({ accountId, failure }) => failures.set(accountId, failure),
        async setState({ accountId, state, replica }) {
          if (state !== 'enabled') changedIds.add(accountId)
          const request = { method: 'PUT', path: `/control/v3/accounts/${accountId}/state`, body: { state } }
          const response = await swarm.awaitResponse(swarm.getGateway(replica).send(OPERATOR_TOKEN, request))
          if (response) assert.equal(response.status, 200, response.text)
        },
        rotate({ accountId }) {
          accounts.rotateKey(accountId)
          writtenGenerations.set(accountId, (writtenGenerations.get(accountId) as number) + 1)
          return reloadAccounts()
        },
        reassign({ accountId }) {
          changedIds.add(accountId)
          configureAccounts(accountId)
          return reloadAccounts()
        },
      },
      async checkFinalState() {
        const { entries } = (await gateway.control('GET', '/control/v3/audit?limit=1000')).json
        for (const id of ACCOUNT_IDS) {
          const lastWrite = entries.find(
            (entry: { kind: string; id: string }) => entry.kind === 'account-state' && entry.id === id,
          )
          assert.equal(
            (await accounts.getView(id, swarm.getGateway(1))).administrative_state,
            lastWrite?.after ?? 'enabled',
          )
          if (lastWrite && lastWrite.after !== 'enabled') await accounts.setState(id, 'enabled')
        }
        failures.clear()
        configureAccounts()
        await reloadAccounts()
        assert.equal(await sendRequest(keys[0] as TrackedKey, { replica: 1, stream: true, model: MODEL }), 200)
      },
    }
  },
})
