import assert from 'node:assert/strict'
import type { PricesView } from '../../src/protocol/prices.ts'
import { buildMessageBody, MODEL, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

const PRICES_PATH = '/etc/prices.json'
const NEW_MODEL = 'claude-unheard-of'
const RATES = { input_mtok: 2, output_mtok: 10, cache_read_mtok: 1, cache_write_mtok: 4 }
const INVALID_PRICE_FILES = [
  ['{"models":', /prices\.json:1: /],
  [JSON.stringify({ models: { m: { input_mtok: 1 } } }), /models\.m has no output_mtok/],
  [JSON.stringify({ models: { m: { ...RATES, cache_mtok: 1 } } }), /cache_mtok/],
  [JSON.stringify({ models: { m: RATES, M: RATES } }), /:1: models\.M is given twice/],
  [`{"models": {\n"m": ${JSON.stringify(RATES)},\n"m": ${JSON.stringify(RATES)}}}`, /:3: m is given twice/],
] as const

export default scenario({
  guarantee:
    'The cost of an unpriced model is null, never zero, until the override file prices it; an invalid file fails startup, and a reload keeps the old rates.',
  seeds: 2,
  async run({ gateway }) {
    const { token } = await gateway.unboundKey()
    await gateway.send(token, { body: buildMessageBody(NEW_MODEL) })

    await assert.rejects(gateway.start({ GATEWAY_PRICES_PATH: PRICES_PATH }), /GATEWAY_PRICES_PATH .* does not exist/)
    for (const [text, message] of INVALID_PRICE_FILES) {
      gateway.host.files.write(PRICES_PATH, text)
      await assert.rejects(gateway.start(), message)
    }
    gateway.host.files.write(
      PRICES_PATH,
      `\ufeff${JSON.stringify({ models: { [NEW_MODEL.toUpperCase()]: RATES } })}\r\n`,
    )
    await gateway.start()
    for (const model of [NEW_MODEL, MODEL]) await gateway.send(token, { body: buildMessageBody(model) })

    assert.deepEqual(
      gateway.ledger().map(({ cost_usd }) => cost_usd),
      [null, 0.0063, COST_USD],
    )

    const getInputRates = async () => {
      const view: PricesView = (await gateway.control('GET', `/control/v3/prices?model=${NEW_MODEL}&model=${MODEL}`))
        .json
      return view.models.map(({ priced, rates }) => [priced, rates.input_mtok.rate, rates.input_mtok.source])
    }
    const expectedRates = [
      [true, 2, 'operator'],
      [true, 3, 'genai-prices'],
    ]
    gateway.host.files.write(PRICES_PATH, 'models: {')
    assert.equal((await gateway.reload())[0]?.source, 'prices')
    assert.deepEqual(await getInputRates(), expectedRates)

    gateway.host.files.write(PRICES_PATH, `models:\n  ${MODEL}: { input_mtok: 6 } # Twice the list price\n`)
    assert.deepEqual(await gateway.reload(), [])
    assert.deepEqual(await getInputRates(), [
      [false, 8, 'fallback'],
      [true, 6, 'operator'],
    ])
    await gateway.send(token)
    assert.equal(gateway.ledger().at(-1)?.cost_usd, 0.012855)
  },
})
