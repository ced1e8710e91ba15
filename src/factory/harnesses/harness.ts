import type { Env } from '../../ports.ts'
import type { ApiName } from '../../protocol/api.ts'

export type ModelAliases = Readonly<Record<string, string>>

/** The models that a bound key may call. All are concrete ids. */
export interface ModelBinding {
  model: string
  /** True if `model` differs from the model that the spawn would use without enforcement. */
  modelChanged: boolean
  additionalModels: readonly string[]
}

export interface GatewayLaunch {
  argv: readonly string[]
  /** The inherited environment, without secrets. */
  env: Env
  aliases: ModelAliases
  /** The gateway's URL as the child sees it, without `/v1`. */
  baseUrl: string
  token: string
  spawnId: string
  api: ApiName
  /** Null for an unbound key. */
  binding: ModelBinding | null
}

export interface LaunchConfig {
  argv: readonly string[]
  /** The variables to add. Only these may contain the token, because other users can read `argv`. */
  env: Record<string, string>
}

/** Everything that is specific to one agent program. All methods are pure. */
export interface Harness {
  /** The APIs that the program can call, in order of preference. */
  apis: readonly ApiName[]
  /** Whether the program obeys `ANTHROPIC_BASE_URL`, which the provider `zai` depends on. */
  readsAnthropicEnv?: boolean
  /** Whether `program`, one command-line argument, is the path or name of this agent. */
  matchesProgram(program: string): boolean
  /** Returns the model or alias that `argv` requests, or `''`. */
  getRequestedModel(argv: readonly string[]): string
  /** Returns `argv` with `model` as its only requested model. */
  setRequestedModel(argv: readonly string[], model: string): string[]
  /** Resolves `model`, a requested model or `''` for the program's default, to a concrete id. */
  expandModel(model: string, env: Env, aliases: ModelAliases): string
  /** Whether a bound child that requests `model` sends `concreteModel` with no change to its `argv`. */
  canResolveModel(model: string, concreteModel: string): boolean
  /** Returns the model that a child without a bound key is expected to send, or null if that is unknown. */
  getExpectedModel(argv: readonly string[], env: Env, aliases: ModelAliases): string | null
  /** Returns the provider that the program calls when it is not routed. */
  getDirectProvider(argv: readonly string[], api?: ApiName): string
  /** Returns the models or aliases, besides the requested one, that `argv` lets the program switch to. */
  listSecondaryModels?(argv: readonly string[]): string[]
  /** Returns an option in `argv` that would make the program ignore the gateway. */
  findBypassOption?(argv: readonly string[]): string | undefined
  /** Connects the program to the gateway, in a way that its configuration files cannot override. */
  buildLaunchConfig(launch: GatewayLaunch): LaunchConfig
}
