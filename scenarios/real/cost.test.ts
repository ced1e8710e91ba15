import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import * as fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { DEFAULT_MODEL_ALIASES } from '../../src/factory/settings/settings.ts'
import { MODEL } from '../../world/actors/requests.ts'
import { CONTROL_TOKEN } from '../../world/actors/secrets.ts'
import { priceTokens } from '../../world/providers/bill.ts'
import { buildErrorResponse, formatSseEvent } from '../../world/providers/responses.ts'
import { installClaudeCli } from './support/claude-cli.ts'
import { releaseResources } from './support/hfroute.ts'
import { startGateway, startProvider } from './support/proxy-fixture.ts'
import { startSpawnFixture } from './support/spawn-fixture.ts'

afterAll(releaseResources)

describe("the receipt equals Claude Code's own total_cost_usd", () => {
  const USAGE = {
    input_tokens: 11_000,
    output_tokens: 7000,
    cache_read_input_tokens: 53_000,
    cache_creation_input_tokens: 30_000,
    cache_creation: { ephemeral_5m_input_tokens: 13_000, ephemeral_1h_input_tokens: 17_000 },
    server_tool_use: { web_search_requests: 3 },
  }
  const aliases = Object.keys(DEFAULT_MODEL_ALIASES).filter((alias) => alias !== 'codex')
  let fixture: Awaited<ReturnType<typeof startSpawnFixture>>
  let claudePath: string

  beforeAll(async () => {
    claudePath = installClaudeCli()
    fixture = await startSpawnFixture({ isolated: true })
  })

  test.each([
    ['no model', [], {}],
    ...aliases.map((alias) => [alias, ['--model', alias], {}]),
    ['haiku with a long prompt', ['--model', 'haiku'], { input_tokens: 50_000 }],
    ['fable in fast mode', ['--model', 'fable'], { speed: 'fast' }],
    ['opus in fast mode', ['--model', 'opus'], { speed: 'fast' }],
    ['opus 5.5 in fast mode', ['--model', 'claude-opus-5-5'], { speed: 'fast' }],
    ['opus 5 in fast mode', ['--model', 'claude-opus-5'], { speed: 'fast' }],
    ['sonnet with inference in the US', ['--model', 'sonnet'], { inference_geo: 'us' }],
  ])('%s', async (_name, args, usage) => {
    const readRows = () => readFileSync(join(fixture.home, 'gateway/requests.jsonl'), 'utf8').split('\n').slice(0, -1)
    const previousRowCount = readRows().length
    const prompt = `USAGE ${Buffer.from(JSON.stringify({ ...USAGE, ...usage })).toString('base64url')}`

    const { code, stdout, stderr } = await fixture.startCommand(
      ['run', '--timeout', '60', '--', claudePath, '-p', prompt, '--output-format', 'json', ...args],
      { env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', ANTHROPIC_BASE_URL: fixture.urls.elsewhere } },
    ).finished

    expect(code, stderr).toBe(0)
    const expectedUsd = JSON.parse(stdout).total_cost_usd
    const costs = readRows()
      .slice(previousRowCount)
      .map((line) => JSON.parse(line).cost_usd ?? Number.NaN)
    expect(expectedUsd).toBeGreaterThan(0.03)
    expect(costs.reduce((sum, cost) => sum + cost)).toBeCloseTo(expectedUsd, 9)
    expect(Number(/\| cost \$([\d.]+)$/m.exec(stderr)?.[1]), stderr).toBeCloseTo(expectedUsd, 3)
  })
})

test('1,000 requests, of which 12% break and 2% get 529, are within 1% of the bill', async () => {
  // One token each. They average 3.3 bytes, so the gateway's estimate of 4 bytes a token is not exact.
  const TOKENS = [' the', ' a', ' route', '.', ' policy', '\n', '()', ' lease', ',', ' is']
  const TOKENS_PER_DELTA = 8
  /** Generated and billed after the last delta that a broken stream delivers. */
  const UNDELIVERED_TOKENS = 10
  const ENDINGS = [...Array(4).fill('abort'), 'reset', 'error', 'overloaded', ...Array(43).fill('complete')]
  const createCountArbitrary = (min, max) => fc.noBias(fc.integer({ min, max }))
  const plans = await fc.sample(
    fc.record({
      input: createCountArbitrary(10, 4000),
      cacheRead: createCountArbitrary(0, 80_000),
      cacheWrite: createCountArbitrary(0, 5000),
      deltaCount: createCountArbitrary(4, 250),
      percentSent: createCountArbitrary(0, 99),
    }),
    { numRuns: 1000, seed: 1 },
  )
  let billUsd = 0

  const gateway = await startGateway(
    await startProvider(async (request, response) => {
      const { ending, input, cacheRead, cacheWrite, deltaCount, percentSent } = (await json(request)).metadata
      if (ending === 'overloaded')
        return response.writeHead(529).end(JSON.stringify(buildErrorResponse('overloaded_error', 'Overloaded')))
      const sentCount = ending === 'complete' ? deltaCount : Math.floor((deltaCount * percentSent) / 100)
      const output = sentCount * TOKENS_PER_DELTA + (ending === 'complete' ? 0 : UNDELIVERED_TOKENS)
      billUsd += priceTokens(MODEL, { input, output, cacheRead, cacheWrite })
      const usage = { input_tokens: input, cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWrite }
      const buildDelta = (_, index) => {
        const tokens = Array.from({ length: TOKENS_PER_DELTA }, (_, offset) => TOKENS[(index + offset) % TOKENS.length])
        return { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: tokens.join('') } }
      }
      const lastEvents = {
        complete: [{ type: 'message_delta', usage: { output_tokens: output } }, { type: 'message_stop' }],
        error: [buildErrorResponse('overloaded_error', 'Overloaded')],
      }[ending]
      const events = [
        { type: 'message_start', message: { model: MODEL, usage: { ...usage, output_tokens: 1 } } },
        ...Array.from({ length: sentCount }, buildDelta),
        ...(lastEvents ?? [{ type: 'ping' }]),
      ]
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(events.map(formatSseEvent).join(''))
      if (lastEvents) return response.end()
      if (ending === 'abort') return
      await once(resetSignals[request.headers['x-index']], 'delivered')
      response.socket.resetAndDestroy()
    }),
  )

  const resetSignals = plans.map(() => new EventTarget())
  const pendingPlans = plans.entries()
  async function runClient() {
    for (const [index, plan] of pendingPlans) {
      const ending = ENDINGS[index % ENDINGS.length]
      const response = await fetch(`${gateway.url}/v1/messages`, {
        method: 'POST',
        headers: { 'x-api-key': gateway.token, 'content-type': 'application/json', 'x-index': String(index) },
        body: JSON.stringify({ model: MODEL, max_tokens: 32_000, stream: true, metadata: { ...plan, ending } }),
      })
      let text = ''
      try {
        for await (const bytes of response.body) {
          text += Buffer.from(bytes)
          if (!text.includes('event: ping')) continue
          if (ending === 'abort') break
          resetSignals[index].dispatchEvent(new Event('delivered'))
        }
      } catch (error) {
        if (ending !== 'reset') throw error
      }
    }
  }
  await Promise.all(Array.from({ length: 16 }, runClient))

  const headers = { authorization: `Bearer ${CONTROL_TOKEN}` }
  const readTotal = async () => (await (await fetch(`${gateway.url}/control/v2/spend`, { headers })).json()).total
  await expect.poll(readTotal, { timeout: 30_000 }).toMatchObject({ requests: 1000, unpriced: 120 })
  const { cost_usd, total_cost_usd } = await readTotal()
  console.log(`bill $${billUsd.toFixed(4)}, ledger $${total_cost_usd.toFixed(4)}, exact part $${cost_usd.toFixed(4)}`)
  expect(Math.abs(total_cost_usd / billUsd - 1)).toBeLessThan(0.01)
  expect(cost_usd / billUsd).toBeLessThan(0.95)
})
