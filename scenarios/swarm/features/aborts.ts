import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import type { RevokeResponse } from '../../../src/protocol/mint.ts'
import type { AuditView } from '../../../src/protocol/operator.ts'
import type { ActiveRoutesView } from '../../../src/protocol/views.ts'
import { buildMessageBody, buildUnboundMintRequest, type Key, MODEL } from '../../../world/index.ts'
import { buildStreamResponse, SSE_EVENTS } from '../../proxy/_support.ts'
import { defineAction, defineFeature, indexArbitrary as index } from '../_feature.ts'
import { assertTotals } from '../_meter.ts'
import { pickItem } from '../_swarm.ts'

const REPO_SLUG = 'acme-aborts'
const SLOW_STREAM_MARKER = 'slow-stream'
/** Longer than an abort may take to reach every replica. */
const STREAM_PAUSE_MS = 3000
const replica = fc.nat(1)

interface Agent extends Key {
  isAbortRequested: boolean
  /** True if an abort was acknowledged with `revoked: true`. */
  isStopped: boolean
}

/** Agents hold long streams open on any replica, while operators list, revoke and abort their keys. */
export default defineFeature({
  name: 'aborts',
  sometimes: ['an abort reset an open request', 'a revoked key had a request in flight'],
  actions: {
    mint: defineAction(2, { replica }),
    stream: defineAction(6, { index, replica }),
    abort: defineAction(2, { index, replica }),
    revoke: defineAction(1, { index, replica }),
    list: defineAction(1, { replica }),
  },
  createDriver(swarm) {
    const { gateway, reached } = swarm.world
    const agents: Agent[] = []
    const streams: Array<Promise<unknown>> = []
    swarm.responders.push(({ body }) =>
      body.includes(SLOW_STREAM_MARKER)
        ? buildStreamResponse([...SSE_EVENTS.slice(0, 3), STREAM_PAUSE_MS, ...SSE_EVENTS.slice(3)])
        : undefined,
    )

    async function mintKey({ replica }: { replica: number }): Promise<void> {
      const request = buildUnboundMintRequest({ repo_slug: REPO_SLUG, ttl_seconds: 86_400 })
      const response = await swarm.awaitResponse(swarm.getGateway(replica).control('POST', '/control/v1/keys', request))
      if (response?.status === 201) agents.push({ ...response.json, isAbortRequested: false, isStopped: false })
    }

    async function streamMessage(agent: Agent, replicaIndex: number): Promise<void> {
      const [wasStopped, { process }] = [agent.isStopped, swarm.getGateway(replicaIndex)]
      const body = buildMessageBody(MODEL, { stream: true, system: `${SLOW_STREAM_MARKER} ${streams.length}` })
      const response = await swarm
        .getGateway(replicaIndex)
        .send(agent.token, { body })
        .catch(() => null)
      if (wasStopped) assert.notEqual(response?.status, 200, 'an aborted key was served')
      // The swarm's final power cut can come while `mayFail` is false.
      const mayBreak = agent.isAbortRequested || swarm.mayFail || !process?.isAlive
      assert(response?.complete || mayBreak, 'a stream broke without an abort or a fault')
    }

    async function revokeKey(agent: Agent | undefined, replicaIndex: number, shouldAbort: boolean) {
      if (!agent) return
      const wasStopped = agent.isStopped
      agent.isAbortRequested ||= shouldAbort
      const path = `/control/v1/keys/${agent.key_id}${shouldAbort ? '?abort=true' : ''}`
      const response = await swarm.awaitResponse(swarm.getGateway(replicaIndex).control('DELETE', path))
      if (!response) return
      const { revoked, receipt }: RevokeResponse = response.json
      agent.isStopped ||= shouldAbort && revoked
      if (receipt?.aborted_by) assert(agent.isAbortRequested, 'the receipt names an abort that nobody requested')
      else if (wasStopped) assert(swarm.mayFail, 'the receipt of an aborted key names no actor')
      if (!shouldAbort && receipt?.in_flight_requests) reached('a revoked key had a request in flight')
      return receipt
    }

    return {
      prepareInitialState: () => Promise.all([mintKey({ replica: 0 }), mintKey({ replica: 1 })]),
      actions: {
        mint: mintKey,
        async stream({ index, replica }) {
          const agent = pickItem(agents, index)
          // `checkFinalState` rethrows a failed assertion.
          if (agent) streams.push(streamMessage(agent, replica).catch((error: unknown) => error))
        },
        abort: ({ index, replica }) => revokeKey(pickItem(agents, index), replica, true),
        revoke: ({ index, replica }) => revokeKey(pickItem(agents, index), replica, false),
        async list({ replica }) {
          const stoppedIds = agents.filter(({ isStopped }) => isStopped).map(({ key_id }) => key_id)
          const path = `/control/v2/routes/active?repo=${REPO_SLUG}&sort=cost`
          const view: ActiveRoutesView | undefined = (
            await swarm.awaitResponse(swarm.getGateway(replica).control('GET', path))
          )?.json
          for (const { key_id, repo_slug } of view?.leases ?? [])
            assert(repo_slug === REPO_SLUG && !stoppedIds.includes(key_id), `${key_id} is wrongly listed`)
        },
      },
      async checkFinalState() {
        for (const error of await Promise.all(streams)) if (error) throw error
        const { entries }: AuditView = (await gateway.control('GET', '/control/v3/audit')).json
        for (const agent of agents) {
          const receipt = await revokeKey(agent, 1, false)
          const rows = gateway.ledger().filter(({ key_id }) => key_id === agent.key_id)
          if (rows.length > 0) assertTotals(receipt ?? {}, rows, `the receipt of ${agent.key_id}`)
          if (agent.isStopped)
            assert(
              entries.some(({ id }) => id === agent.key_id),
              'an abort is not audited',
            )
          if (!rows.some(({ failure_reason }) => failure_reason === 'key-aborted')) continue
          assert(agent.isAbortRequested, 'a request was aborted although its key was not')
          reached('an abort reset an open request')
        }
      },
    }
  },
})
