import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { API_NAMES, type ApiName } from '../../../src/protocol/api.ts'
import {
  buildApiRequest,
  buildJsonResponse,
  buildMintRequest,
  buildOpenAiError,
  type Key,
  MODEL,
  OPENAI_MODEL,
} from '../../../world/index.ts'
import { defineAction, defineFeature, indexArbitrary as index } from '../_feature.ts'
import { pickItem } from '../_swarm.ts'

const REPO = 'acme/apis'
const FIRST_OPENAI_ACCOUNT = 'apis-openai-1'
const QUOTA_ERROR = buildJsonResponse(429, buildOpenAiError('insufficient_quota', 'You exceeded your current quota.'))
/** Enough for two or three requests. */
const MAX_COST_USD = 0.015
const LAST_EVENTS: Record<ApiName, string> = {
  'anthropic-messages': 'message_stop',
  'openai-responses': 'response.completed',
  'openai-chat': 'data: [DONE]',
}
const REFUSED_FIELDS = {
  'another model': { tools: [{ model: 'another-model' }] },
  'billing policy': { billing_policy: {} },
}

const replica = fc.nat(1)
const rarely = fc.constantFrom(false, false, false, true)
const getModel = (api: ApiName) => (api === 'anthropic-messages' ? MODEL : OPENAI_MODEL)

interface RequestParameters {
  index: number
  replica: number
  stream: boolean
  asksForUsage?: boolean
  disconnects?: boolean
  refusedField?: keyof typeof REFUSED_FIELDS | null
}

/** Clients use all three APIs at once, with failover and spend limits. The invariants check the routing and the bill. */
export default defineFeature({
  name: 'apis',
  sometimes: ['an OpenAI request failed over', 'a usage chunk was removed', 'an OpenAI key reached its limit'],
  actions: {
    mint: defineAction(2, { api: fc.constantFrom(...API_NAMES), isLimited: rarely, replica }),
    request: defineAction(10, {
      index,
      replica,
      stream: fc.boolean(),
      asksForUsage: fc.boolean(),
      disconnects: rarely,
      refusedField: fc.constantFrom(null, null, null, null, 'another model', 'billing policy'),
    }),
    setQuota: defineAction(1, { isExhausted: fc.boolean() }),
  },
  createDriver(swarm) {
    const { accounts, gateway, sleep, reached } = swarm.world
    const keys: Array<Key & { api: ApiName; isLimited: boolean }> = []
    let [mintCount, requestCount, isQuotaExhausted] = [0, 0, false]
    const providers = { 'apis-anthropic': 'anthropic', [FIRST_OPENAI_ACCOUNT]: 'openai', 'apis-openai-2': 'openai' }
    accounts.configure(
      Object.entries(providers).map(([id, provider]) => ({ id, provider, repo_ids: [REPO] })),
      'apis',
    )
    swarm.responders.push(({ accountId }) =>
      isQuotaExhausted && accountId === FIRST_OPENAI_ACCOUNT ? QUOTA_ERROR : undefined,
    )

    async function mintKey({ api, isLimited, replica }: { api: ApiName; isLimited: boolean; replica: number }) {
      const request = {
        ...buildMintRequest(`apis-${++mintCount}`, { repo: REPO, repo_slug: 'acme-apis', ttl_seconds: 86_400 }),
        ...{ api, effective_model: getModel(api), fallback_on: ['credit_exhausted'] },
        ...(isLimited && { max_cost_usd: MAX_COST_USD }),
      }
      const response = await swarm.awaitResponse(swarm.getGateway(replica).control('POST', '/control/v3/keys', request))
      if (!response) return
      assert(response.json.token || swarm.mayFail || !swarm.isExclusive, response.text)
      if (response.json.token) keys.push({ ...response.json, api, isLimited })
    }

    async function sendRequest(parameters: RequestParameters) {
      const { stream, asksForUsage, disconnects, refusedField } = parameters
      const key = pickItem(keys, parameters.index)
      if (!key) return
      const { api } = key
      const { path, body } = buildApiRequest(api, getModel(api), {
        stream,
        // A unique body lets the invariants match this request with its upstream requests.
        metadata: { user_id: `apis-${++requestCount}` },
        ...(api === 'openai-chat' && asksForUsage && { stream_options: { include_usage: true } }),
        ...(refusedField && REFUSED_FIELDS[refusedField]),
      })
      const call = swarm.getGateway(parameters.replica).open(key.token, { path })
      // The mock reports 1,550 input tokens, and a reservation assumes at most one for each byte.
      call.outgoing.end(JSON.stringify(body).padEnd(2000))
      if (disconnects) return sleep(requestCount % 12).then(() => call.outgoing.destroy())
      const response = await swarm.awaitResponse(call.readResponse())
      if (!response || (response.status === 429 && swarm.mayFail)) return
      if (response.status === 402 && key.isLimited && !refusedField)
        return api === 'anthropic-messages' || reached('an OpenAI key reached its limit')

      assert.equal(response.status, refusedField ? 409 : 200, response.text)
      if (refusedField) return assert.equal(response.json.type === 'error', api === 'anthropic-messages')
      assert(response.text.includes(stream ? LAST_EVENTS[api] : getModel(api)), 'the response is incomplete')
      if (api !== 'openai-chat' || !stream) return
      assert.equal(response.text.includes('"prompt_tokens"'), Boolean(asksForUsage), 'the usage chunk is wrong')
      if (!asksForUsage) reached('a usage chunk was removed')
    }

    return {
      async prepareInitialState() {
        for (const api of API_NAMES) await mintKey({ api, isLimited: api === 'openai-responses', replica: 0 })
      },
      actions: {
        mint: mintKey,
        request: sendRequest,
        async setQuota({ isExhausted }) {
          isQuotaExhausted = isExhausted
        },
      },
      async checkFinalState() {
        for (const index of API_NAMES.keys()) await sendRequest({ index, replica: 1, stream: true })
        const rows = gateway.ledger().filter((row) => row.repo === REPO)
        for (const row of rows) assert.equal(row.api, keys.find(({ key_id }) => key_id === row.key_id)?.api)
        if (rows.some((row) => row.attempts && row.completed)) reached('an OpenAI request failed over')
      },
    }
  },
})
