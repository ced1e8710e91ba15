import { createServer, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { API_TRAFFIC } from './api-traffic.ts'

// The mock provider process. `mode` is `json`, `burst`, `paced` or `slow`.
const mode = process.argv[2]
const EVENT_INTERVAL_MS = 10
const SLOW_EVENT_INTERVAL_MS = 2000

// One HTTP chunk per event, as a real provider sends them. Framed once at startup to minimize this process's CPU use.
const responsesByPath = new Map(
  Object.values(API_TRAFFIC).map(({ path, jsonResponse, events }) => [
    path.split('?')[0],
    {
      jsonResponse,
      frames: events.map((event) => Buffer.from(event)),
      burst: Buffer.from(events.map((event) => `${event.length.toString(16)}\r\n${event}\r\n`).join('')),
    },
  ]),
)
let isReleased = false

function writePacedEvents(response: ServerResponse, frames: Buffer[], intervalMs: number): void {
  let sentCount = 0
  response.write(frames[sentCount++])
  const timer = setInterval(() => {
    if (isReleased || sentCount === frames.length - 1) response.end(Buffer.concat(frames.slice(sentCount)))
    else response.write(frames[sentCount++])
  }, intervalMs)
  response.on('close', () => clearInterval(timer))
}

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  request.resume().on('end', () => {
    const responses = responsesByPath.get(request.url?.split('?')[0])
    if (!responses) return response.writeHead(404).end()
    const { jsonResponse, frames, burst } = responses
    if (mode === 'json') {
      response.writeHead(200, {
        'content-type': 'application/json',
        'content-length': Buffer.byteLength(jsonResponse),
      })
      response.end(jsonResponse)
      return
    }
    response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' })
    if (mode !== 'burst')
      return writePacedEvents(response, frames, mode === 'paced' ? EVENT_INTERVAL_MS : SLOW_EVENT_INTERVAL_MS)
    response.cork()
    response.flushHeaders()
    response.socket?.write(burst)
    response.end()
  })
})

// Slow streams stay open until the benchmark has opened all of them and sends an IPC message.
process.on('message', () => {
  isReleased = true
})
process.on('disconnect', () => process.exit())
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () =>
  process.send?.((server.address() as AddressInfo).port),
)
