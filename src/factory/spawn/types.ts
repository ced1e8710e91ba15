import type { Env, ExitStatus } from '../../ports.ts'
import type { ApiName } from '../../protocol/api.ts'
import type { Receipt } from '../../protocol/mint.ts'
import type { Provider } from '../../protocol/model.ts'
import type { HarnessName } from '../harnesses/registry.ts'
import type { LegacyRoute } from '../policy/schema.ts'
import type { SpawnProvider } from '../settings/schema.ts'
import type { Capability } from './aliases.ts'
import type { SpawnInvocationMode } from './legacy-route.ts'
import type { SpawnRefused } from './rejection.ts'

export type { SpawnInvocationMode }

/** The command to run and its routing options. */
export interface SpawnRequest {
  argv: readonly string[]
  /** May be left out when one repository is configured. */
  repo?: string
  /** The principal: a role such as `implementer`, or any name that policies and `role_providers` use. */
  role?: string
  /** Overrides `role_providers`. */
  provider?: SpawnProvider
  /** The capability requested when `argv` has no model; `balanced` by default. */
  capability?: Capability
  /** The caller has run out of Anthropic credit. */
  creditFailover?: boolean
  /** The agent that `argv` starts, if the program's name does not identify it. */
  harness?: HarnessName
  /** The API that the program calls, if it can call several. */
  api?: ApiName
  /** The gateway refuses further requests once the spawn has cost this much. */
  maxCostUsd?: number
  timeoutSeconds?: number
  issue?: number
  pr?: number
  /** Merged over the factory's environment, and sanitized in the same way. */
  env?: Env
  signal?: AbortSignal
  /** Called for each non-fatal error as it occurs. The result's `warnings` lists the same messages. */
  onWarning?: (warning: string) => void
}

/** While a returned promise is pending, the child's output stream is paused. */
export type OutputListener = (text: string) => unknown

export interface RunOptions extends SpawnRequest {
  cwd?: string
  /** `pipe` by default. With `inherit`, the child has this process's own input and output. */
  stdio?: 'pipe' | 'inherit'
  /** The complete standard input of the child. */
  input?: string | Uint8Array
  onStdout?: OutputListener
  onStderr?: OutputListener
  onLaunch?: (child: { signal(name: NodeJS.Signals): void }) => void
}

export interface LeaseRequest extends SpawnRequest {
  face?: SpawnInvocationMode
  /** The gateway's address as the process will see it, from inside a container for instance. */
  gatewayUrl?: string
}

/** The route of a spawn's requests. */
export interface Route {
  spawnId: string
  repo: string
  principal: string
  /** Policy chose the route, and the key is bound to the model. */
  enforced: boolean
  transport: LegacyRoute['transport']
  /** The bound model; otherwise a model that the gateway observed; otherwise the expected model. Null if unknown. */
  model: string | null
  provider: Provider | null
  /** The account that the key was leased on; in a result, the one that it failed over to, if any. Null for a direct spawn. */
  account: string | null
  /** The id of the policy that selected the route, if any. */
  policyId: string | null
  /** The id of the policy that would have decided the route, if the spawn is not enforced. */
  unenforcedPolicyId: string | null
  /** Identifies the spawn's record in the shadow log. */
  decisionId: string | null
  keyId: string | null
  /** The key's own cost limit, if it has one. */
  maxCostUsd?: number
}

/** The route, arguments and environment for launching the process. */
export interface Lease {
  route: Route
  argv: string[]
  /** The whole environment, for a process on this host. */
  env: Record<string, string>
  /** Only the variables that routing sets, for a process with an environment of its own. */
  routeEnv: Record<string, string>
  /** Aborts on the timeout, or with the request's own signal. The key is revoked at that moment. */
  signal: AbortSignal
}

export interface LeaseResult {
  route: Route
  /** Null for a direct spawn, or if the gateway returned no receipt. */
  receipt: Receipt | null
  warnings: string[]
}

export type TerminationReason = 'exited' | 'timed-out' | 'cancelled' | 'output-limit'

export interface SpawnResult extends LeaseResult {
  ending: TerminationReason
  /** The child's code, or 128 plus the number of the signal that ended it. */
  exitCode: number
  signal: ExitStatus['signal']
  /** Empty if it was streamed or inherited. */
  stdout: string
  stderr: string
}

/** Callers of `oneShot` retry later, so a refusal is returned instead of thrown. */
export type OneShotResult = (SpawnResult & { refusal: null }) | { exitCode: -1; refusal: SpawnRefused }
