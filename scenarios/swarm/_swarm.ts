import assert from 'node:assert/strict'
import { Failure } from '../../src/protocol/failure.ts'
import {
  type ClientResponse,
  type MockResponse,
  ProcessCrashedError,
  type SimGateway,
  type UpstreamRequest,
  type World,
} from '../../world/index.ts'

/** Returns the item at `index` modulo the length of `items`, or undefined if there is none. */
export const pickItem = <Item>(items: readonly Item[], index: number): Item | undefined => items[index % items.length]

/** The state that the features of one run share. */
export class Swarm {
  readonly world: World
  /** True if the run has one feature. Only then may it change a limit that applies to every repository. */
  readonly isExclusive: boolean
  /** While true, a call may fail, but it must not return an incorrect result. */
  mayFail = false
  hasClockJumped = false
  /** Consulted in order for each upstream request. If none returns a response, the swarm's provider responds. */
  readonly responders: Array<(request: UpstreamRequest) => MockResponse | undefined> = []

  constructor(world: World, isExclusive: boolean) {
    this.world = world
    this.isExclusive = isExclusive
  }

  /** Returns the replica at `index` modulo their count. The file store has one. */
  getGateway(index: number): SimGateway {
    return pickItem(this.world.gateway.replicas, index) as SimGateway
  }

  /** Returns the response, or null for a 5xx status, an incomplete body or an error that an enabled fault can explain. */
  async awaitResponse(pendingResponse: Promise<ClientResponse>): Promise<ClientResponse | null> {
    const response = await pendingResponse.catch((error: unknown) => this.assertExpectedFailure(error))
    if (!response) return null
    assert.notEqual(response.status, 500, `an injected fault caused status 500: ${response.text}`)
    if (response.complete && response.status < 500) return response
    assert(this.mayFail, `${response.status} ${response.text}, while no fault was enabled`)
    return null
  }

  /** Rethrows `error` unless `mayFail` is set and it is a crash, a `Failure` or a system error. */
  assertExpectedFailure(error: unknown): null {
    const isExpected =
      error instanceof ProcessCrashedError ||
      error instanceof Failure ||
      /^E[A-Z]+$/.test((error as { code?: string }).code ?? '')
    if (!this.mayFail || !isExpected) throw error
    return null
  }
}
