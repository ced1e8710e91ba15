import assert from 'node:assert/strict'
import {
  type RunOptions,
  type SpawnInvocationMode,
  SpawnRefused,
  type SpawnResult,
} from '../../src/factory/spawn/spawner.ts'
import { DATA_ROOT, type Exchange, type SimAccountInput, type World } from '../../world/index.ts'
import { startWithAccounts } from '../accounts/_support.ts'

export const INVOCATION_MODES = ['agentic', 'one-shot', 'director'] as const

export const isMintRequest = ({ method, url }: Exchange): boolean =>
  method === 'POST' && /^\/control\/v\d\/keys$/.test(url)
export const isRevokeRequest = ({ method }: Exchange): boolean => method === 'DELETE'

/** Returns every mint request sent so far, with its parsed `body`. */
export const listMintRequests = ({ network }: World) =>
  network.exchanges
    .filter(isMintRequest)
    .map((mint) => ({ ...mint, body: JSON.parse(Buffer.concat(mint.request).toString()) }))

export const FACTORY_ACCOUNTS_PATH = `${DATA_ROOT}/accounts.json`

/** Starts the gateway with only the accounts `inputs`, and gives the factory a copy of its accounts file. */
export async function shareAccounts(world: World, inputs: SimAccountInput[]) {
  const { responses } = await startWithAccounts(world, inputs)
  world.factory.host.files.write(FACTORY_ACCOUNTS_PATH, world.accounts.fileText)
  world.factory.configure({ gateway_accounts_file: 'accounts.json' })
  return responses
}

export function getLastItem<Item>(items: readonly Item[]): Item {
  const last = items.at(-1)
  assert(last !== undefined, 'items must not be empty')
  return last
}

export const toSpawnRefused = (error: unknown): SpawnRefused => {
  if (error instanceof SpawnRefused) return error
  throw error
}

/**
 * Runs one spawn in `invocationMode` and returns its result or its `SpawnRefused`. Asserts that a one-shot spawn
 * returns its rejection in the documented shape.
 */
export function trySpawn(
  { factory }: World,
  invocationMode: SpawnInvocationMode,
  overrides: Partial<RunOptions> = {},
): Promise<SpawnResult | SpawnRefused> {
  const options = {
    argv: ['claude', '-p'],
    role: invocationMode === 'director' ? undefined : 'implementer',
    ...overrides,
  }
  return factory.withSpawner(async (spawner) => {
    if (invocationMode !== 'one-shot')
      return spawner[invocationMode === 'agentic' ? 'run' : 'director'](options).catch(toSpawnRefused)
    const result = await spawner.oneShot(options)
    if (!result.refusal) return result
    assert.deepEqual(result, { exitCode: -1, refusal: result.refusal })
    return result.refusal
  })
}

export async function expectSpawnRefused(pendingSpawn: Promise<SpawnResult | SpawnRefused>): Promise<SpawnRefused> {
  const outcome = await pendingSpawn.catch(toSpawnRefused)
  assert(outcome instanceof SpawnRefused, 'expected SpawnRefused, but the spawn ran')
  return outcome
}

/**
 * Runs one spawn and returns the child's argv and environment and the upstream request. The key's token differs for
 * every spawn, so it is replaced with a placeholder.
 */
export async function observeSpawn(
  world: World,
  invocationMode: SpawnInvocationMode,
  overrides: Partial<RunOptions> = {},
) {
  const result = await trySpawn(world, invocationMode, overrides)
  if (result instanceof SpawnRefused) throw result
  assert.equal(result.exitCode, 0)
  const { argv, env } = getLastItem(world.agents.launched)
  const { lane: provider, from, method, url, rawHeaders, body, model } = getLastItem(world.upstream.requests)
  const token = env.ANTHROPIC_AUTH_TOKEN?.replace(/^hfgw_.*/, 'a key')
  return {
    result,
    observed: {
      argv,
      env: { ...env, ANTHROPIC_AUTH_TOKEN: token } as typeof env,
      wire: { lane: provider, from, method, url, rawHeaders, model, body: body.toString('latin1') },
    },
  }
}

/** Makes subsequent agents send one request, wait for `resumeAgents`, and send another. */
export function pauseAgents({ agents }: World): { paused: Promise<void>; resumeAgents(): void } {
  let [signalPaused, resumeAgents] = [() => {}, () => {}]
  const paused = new Promise<void>((resolve) => {
    signalPaused = resolve
  })
  const resumed = new Promise<void>((resolve) => {
    resumeAgents = resolve
  })
  agents.behave(async (agent) => {
    await agent.sendRequest()
    signalPaused()
    await resumed
    return (await agent.sendRequest())?.status === 200 ? 0 : 1
  })
  return { paused, resumeAgents }
}

/**
 * Pauses the next spawn at one step while `onInterrupt` runs. A sweep enumerates every step: each disk operation and
 * each awaited response. `stop` returns whether a step was selected.
 */
export function interruptAtEachStep(
  { choose, factory, network }: World,
  onInterrupt: () => unknown,
): { stop(): boolean } {
  let state: 'watching' | 'picked' | 'stopped' = 'watching'
  const shouldInterrupt = (step: string): boolean => {
    if (state !== 'watching' || !choose.each(`interrupt at ${step}`, [false, true])) return false
    state = 'picked'
    return true
  }
  const holds = [
    // `read`, `close` and `stat` are skipped: they use the already open file, which a later replacement does not
    // affect.
    factory.host.faults.hold(
      ({ call, path }) => !['read', 'close', 'stat'].includes(call) && shouldInterrupt(`${call} ${path}`),
    ),
    network.holdReply(
      ({ from, method, url }) => from === 'factory' && shouldInterrupt(`${method} ${url.slice(0, 16)}`),
    ),
  ]
  for (const hold of holds) void hold.arrived.then(onInterrupt).then(hold.release)
  return {
    stop() {
      if (state === 'watching') state = 'stopped'
      return state === 'picked'
    },
  }
}
