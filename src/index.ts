import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { createSpawner, type Spawner } from './factory/spawn/spawner.ts'
import type { Gateway as RunningGateway } from './gateway/gateway.ts'
import { getConsoleDirectory } from './node/console-directory.ts'
import { nodePorts } from './node/ports.ts'
import type { Env, Ports } from './ports.ts'

export type { RouteDecision } from './factory/policy/decision.ts'
export { hashPolicies } from './factory/policy/hash.ts'
export { explain } from './factory/policy/resolve.ts'
export type { PolicyInput, PolicySet, RouteContext, RoutingPolicy, SnapshotState } from './factory/policy/schema.ts'
export { routeContextSchema, routingPolicySchema } from './factory/policy/schema.ts'
export { type PolicyIssue, validatePolicies } from './factory/policy/validate.ts'
export { receiptLine } from './factory/spawn/receipt.ts'
export { SpawnRefused } from './factory/spawn/rejection.ts'
export type * from './factory/spawn/types.ts'
export type { Env, Ports } from './ports.ts'
export { Failure } from './protocol/failure.ts'
export type { Receipt } from './protocol/mint.ts'
export { parseCanonicalRepository as canonicalRepo } from './protocol/repo.ts'
export { nodePorts }

export interface Listening {
  url: string
  /** Waits for in-flight requests to finish. */
  close(): Promise<void>
}

export interface Factory extends Spawner {
  /** Serves the policy API and the console, as `hfroute factory` does. Spawning does not need it. */
  serve(): Promise<Listening>
}

export interface Gateway {
  /** Serves the mint and the proxy, as `hfroute gateway` does. */
  serve(): Promise<RunningGateway>
}

// The servers are imported lazily, so that a program that only spawns starts quickly.

/** `options.env` contains the tokens and is inherited by child processes. No I/O occurs until a method is called. */
export function createFactory(options: { dataRoot: string; env: Env; ports?: Ports }): Factory {
  const config = { dataRoot: resolve(options.dataRoot), env: options.env, ports: options.ports ?? nodePorts() }
  return {
    ...createSpawner(config),
    async serve() {
      const { serveFactory } = await import('./factory/api/server.ts')
      return serveFactory({ ...config, consoleDirectory: getConsoleDirectory() })
    },
  }
}

/** `env` contains the `GATEWAY_*` settings. */
export function createGateway({ env, ports = nodePorts() }: { env: Env; ports?: Ports }): Gateway {
  return {
    async serve() {
      const [{ startGateway }, { readGatewaySettings }] = await Promise.all([
        import('./gateway/gateway.ts'),
        import('./gateway/settings.ts'),
      ])
      return startGateway({ settings: readGatewaySettings(env, env.HOME || homedir()), ports })
    },
  }
}
