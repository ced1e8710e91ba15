import { constants } from 'node:os'
import type { Env, Ports } from '../../ports.ts'
import { getErrorCode } from '../../protocol/failure.ts'
import { createSnapshotSource } from '../workspace/policy-view.ts'
import { prepareSpawn, type SpawnerContext } from './pipeline.ts'
import { createLaunchError, SpawnRefused } from './rejection.ts'
import { superviseChild } from './supervise.ts'
import type {
  Lease,
  LeaseRequest,
  LeaseResult,
  OneShotResult,
  RunOptions,
  SpawnInvocationMode,
  SpawnResult,
} from './types.ts'

export { SpawnRefused } from './rejection.ts'
export type * from './types.ts'

export interface Spawner {
  /** Routes and runs an agent. It rejects with `SpawnRefused` if nothing was launched. */
  run(options: RunOptions): Promise<SpawnResult>
  /** Like `run`, but a refusal is the result `{exitCode: -1, refusal}`. */
  oneShot(options: RunOptions): Promise<OneShotResult>
  /** Like `run`, for the director agent, which never has a worker role. */
  director(options: RunOptions): Promise<SpawnResult>
  /** Routes a process that `use` launches. The key is revoked when `use` returns or throws. */
  lease<Value>(
    request: LeaseRequest,
    use: (lease: Lease) => Value | Promise<Value>,
  ): Promise<LeaseResult & { value: Value }>
}

export function createSpawner(config: { dataRoot: string; env: Env; ports: Ports }): Spawner {
  const { ports, dataRoot } = config
  const factory: SpawnerContext = { ...config, readSnapshot: createSnapshotSource(ports.disk, dataRoot) }

  async function runSpawn(invocationMode: SpawnInvocationMode, options: RunOptions): Promise<SpawnResult> {
    const { argv, env, route, releaseLease } = await prepareSpawn(factory, { ...options, face: invocationMode })
    const supervised = await ports.launcher
      .launch({ argv, env, cwd: options.cwd, stdio: options.stdio ?? 'pipe' })
      .then(
        (child) => superviseChild(ports.clock, child, options),
        (error) => Promise.reject(createLaunchError(getErrorCode(error), options, route)),
      )
      .finally(releaseLease)
    const output = await supervised.collectOutput()
    const { code, signal } = supervised.exit
    return {
      ...(await releaseLease()),
      ...output,
      ending: supervised.terminationReason,
      exitCode: code ?? 128 + constants.signals[signal],
      signal,
    }
  }

  return {
    run: (options) => runSpawn('agentic', options),
    director: (options) => runSpawn('director', options),
    oneShot: (options) =>
      runSpawn('one-shot', options).then(
        (result) => ({ ...result, refusal: null }),
        (error) => (error instanceof SpawnRefused ? { exitCode: -1, refusal: error } : Promise.reject(error)),
      ),

    async lease(request, use) {
      const { releaseLease, ...lease } = await prepareSpawn(factory, request)
      const abortController = new AbortController()
      const abortLease = (reason: unknown) => {
        void releaseLease()
        abortController.abort(reason)
      }
      const handleAbort = () => abortLease(request.signal?.reason)
      const handleTimeout = () => abortLease(new DOMException('The lease timed out.', 'TimeoutError'))
      await using cleanup = new AsyncDisposableStack()
      cleanup.defer(async () => void (await releaseLease()))
      if (request.timeoutSeconds) cleanup.defer(ports.clock.setTimeout(request.timeoutSeconds * 1000, handleTimeout))
      request.signal?.addEventListener('abort', handleAbort)
      cleanup.defer(() => request.signal?.removeEventListener('abort', handleAbort))
      if (request.signal?.aborted) handleAbort()
      const value = await use({ ...lease, signal: abortController.signal })
      return { ...(await releaseLease()), value }
    },
  }
}
