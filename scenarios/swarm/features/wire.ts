import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { DEFAULT_USAGE, type Key, MODEL, type MockResponse, PROVIDER_KEYS } from '../../../world/index.ts'
import { defineAction, defineFeature } from '../_feature.ts'
import { assertExactUsage } from '../_meter.ts'
import {
  DROPPED_HEADERS,
  getResponseBytes,
  REQUEST_VARIANTS,
  RESPONSE_VARIANTS,
  type RequestVariant,
} from './_wire-variants.ts'

const KEY_FIELDS = { repo: 'acme/wire', repo_slug: 'acme-wire', ttl_seconds: 86_400 }
const ID_HEADER = 'x-wire-id'

const chooseName = <Table extends object>(table: Table) =>
  fc.constantFrom(...(Object.keys(table) as Array<keyof Table>))

/** Clients send unusual and invalid requests, in pieces, and read unusual responses, slowly. */
export default defineFeature({
  name: 'wire',
  sometimes: ['an invalid body was refused', 'a slow reader got a long stream'],
  actions: {
    request: defineAction(1, {
      isBound: fc.constantFrom(true, true, false),
      requestName: fc.oneof(fc.constant('plain' as const), chooseName(REQUEST_VARIANTS), chooseName(REQUEST_VARIANTS)),
      responseName: chooseName(RESPONSE_VARIANTS),
      usesApiKeyHeader: fc.boolean(),
      uploadPauseMs: fc.constantFrom(0, 0, 30),
      readPauseMs: fc.constantFrom(0, 0, 200),
      keepAlive: fc.boolean(),
      replica: fc.nat(1),
    }),
  },
  createDriver(swarm) {
    const { gateway, upstream, sleep, reached } = swarm.world
    const responsesById = new Map<string, MockResponse>()
    const keys = new Map<boolean, Key>()
    swarm.responders.push(({ headers }) => responsesById.get(String(headers[ID_HEADER])))

    function checkUpstreamRequest(id: string, path: string, body: string): void {
      const request = upstream.requests.find(({ headers }) => headers[ID_HEADER] === id)
      assert(request, 'an end-to-end header was not forwarded')
      assert(request.url === path && request.body.toString() === body, 'the path or body was changed')
      assert.deepEqual(
        [request.headers['x-api-key'], request.headers.authorization],
        [PROVIDER_KEYS.anthropic, undefined],
      )
      for (const name of Object.keys(DROPPED_HEADERS)) assert(!(name in request.headers), `${name} was forwarded`)
    }

    return {
      async prepareInitialState() {
        keys.set(true, await gateway.boundKey(KEY_FIELDS)).set(false, await gateway.unboundKey(KEY_FIELDS))
      },
      actions: {
        async request({ isBound, requestName, responseName, uploadPauseMs, readPauseMs, ...options }) {
          const variant: RequestVariant = REQUEST_VARIANTS[requestName]
          const refusal = isBound ? variant.refusal : variant.unboundRefusal
          if (variant.refusal && !refusal) return
          const { token } = keys.get(isBound) as Key
          const id = `wire-${responsesById.size}`
          const { headers: responseHeaders, body: responseParts } = RESPONSE_VARIANTS[responseName]
          const mockResponse = {
            headers: { ...responseHeaders, 'request-id': id, 'x-upstream': id },
            body: responseParts,
          }
          responsesById.set(id, mockResponse)
          const json = `{"max_tokens":${3000 + responsesById.size},${variant.members}}`
          const [body, path] = [variant.wrapBody?.(json) ?? json, variant.path ?? '/v1/messages?beta=true']
          const credentials = options.usesApiKeyHeader ? { authorization: undefined, 'x-api-key': token } : {}
          const headers = { ...DROPPED_HEADERS, ...credentials, ...variant.headers, [ID_HEADER]: id }

          const call = swarm.getGateway(options.replica).open(token, { path, headers, keepAlive: options.keepAlive })
          const splitIndex = uploadPauseMs > 0 ? 20 : 0
          if (splitIndex > 0) call.outgoing.write(body.slice(0, splitIndex))
          await sleep(uploadPauseMs)
          call.outgoing.end(body.slice(splitIndex))
          if (readPauseMs > 0) await call.head.then(() => sleep(readPauseMs)).catch(() => {})
          const response = await swarm.awaitResponse(call.readResponse())
          if (!response) return

          if (refusal) {
            assert.deepEqual([response.json?.detail, response.headers['x-should-retry']], [refusal, 'false'])
            return reached('an invalid body was refused')
          }
          assert.deepEqual([response.status, response.headers['x-upstream']], [200, id])
          assert(response.bytes.equals(getResponseBytes(mockResponse)), `the bytes of a ${responseName} were changed`)
          checkUpstreamRequest(id, path, body)
          if (responseName === 'long stream' && readPauseMs > 0) reached('a slow reader got a long stream')
        },
      },
      async checkFinalState() {
        for (const row of gateway.ledger())
          if (row.completed && responsesById.has(row.upstream_request_id ?? ''))
            assertExactUsage(row, MODEL, DEFAULT_USAGE)
      },
    }
  },
})
