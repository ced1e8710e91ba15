import assert from 'node:assert/strict'
import { buildJsonResponse, buildMessageResponse, MODEL, scenario } from '../../world/index.ts'
import { buildStreamResponse, COST_USD, hasLastEvent, SSE_EVENTS, STREAMING_REQUEST } from '../proxy/_support.ts'

const MESSAGE = buildMessageResponse(MODEL)
const MOCK_RESPONSES = {
  'a stream that lingers': buildStreamResponse([...SSE_EVENTS, 5000]),
  'chunked JSON': buildJsonResponse(200, MESSAGE),
  'sized JSON': buildJsonResponse(200, MESSAGE, { 'content-length': String(JSON.stringify(MESSAGE).length) }),
}

export default scenario({
  guarantee:
    'At every kill point, a completely delivered response has a ledger row; after 100 ms the row also survives a power cut.',
  sometimes: ['killed before the row', 'killed after the row'],
  async run({ gateway, upstream, choose, sleep, reached, weather }) {
    const { token } = await gateway.boundKey()
    const mockResponse =
      MOCK_RESPONSES[choose.each('reply', Object.keys(MOCK_RESPONSES)) as keyof typeof MOCK_RESPONSES]
    upstream.answerAll(() => mockResponse)
    const crash = gateway.host.faults.crashAnywhere({ kinds: ['kill'] })

    const response = await gateway.send(token, STREAMING_REQUEST).catch(() => null)
    await sleep(1000)
    crash.stop()

    const text = response?.text ?? ''
    const isComplete = hasLastEvent(text) || text === JSON.stringify(MESSAGE)
    if (isComplete) assert.equal(gateway.ledger()[0]?.cost_usd, COST_USD)
    if (crash.injectedAt) reached(isComplete ? 'killed after the row' : 'killed before the row')

    await gateway.start()
    weather('calm')
    const rowCountBefore = gateway.ledger().length
    upstream.answerNext(buildStreamResponse(SSE_EVENTS))
    await gateway.send(token, STREAMING_REQUEST)
    await sleep(100)
    gateway.host.powerCut('all')
    assert.equal(gateway.ledger().length, rowCountBefore + 1)
  },
})
