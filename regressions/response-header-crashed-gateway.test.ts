// A response with `content-length` and a non-ASCII file name crashed the process. Such headers were corrupted if they
// arrived before the body.
import { once } from 'node:events'
import { createServer, get } from 'node:http'
import { setImmediate } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { AnthropicSummary } from '../src/gateway/apis/anthropic-summary.ts'
import { Relay } from '../src/gateway/proxy/relay.ts'

const toLatin1Bytes = (text: string) => Buffer.from(text).toString('latin1')

test.each([
  [toLatin1Bytes('attachment; filename="보고서.csv"'), 'with the body'],
  ['attachment; filename="caf\xe9.csv"', 'with the body'],
  ['attachment; filename="caf\xe9.csv"', 'alone'],
])(
  '%s is relayed unchanged when the headers arrive %s',
  async (disposition, arrival) => {
    const rawHeaders = ['content-length', '2', 'content-disposition', disposition].map((text) =>
      Buffer.from(text, 'latin1'),
    )
    const server = createServer(async (_, response) => {
      const relay = new Relay({
        response,
        summary: new AnthropicSummary(),
        onCommit() {},
        onResponseBytes() {},
        onRelayEnd: () => relay.releaseHeldChunks(),
      })
      const controller = { rawHeaders, pause() {}, resume() {}, abort() {} }
      relay.onRequestStart(controller)
      relay.onResponseStart(controller, 200)
      if (arrival === 'alone') await setImmediate()
      relay.onResponseData(controller, Buffer.from('ok'))
      relay.onResponseEnd()
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => server.close().closeAllConnections())

    const [response] = await once(get({ host: '127.0.0.1', port: server.address().port }), 'response')

    expect(response.headers).toMatchObject({ 'content-disposition': disposition, 'content-length': '2' })
  },
  10_000,
)
