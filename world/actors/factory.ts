import assert from 'node:assert/strict'
import { serveFactory } from '../../src/factory/api/server.ts'
import type { EnforcementChange } from '../../src/factory/enforcement/switches.ts'
import { changeEnforcement } from '../../src/factory/operations/change-enforcement.ts'
import { getSettingsPath, type SettingsInput } from '../../src/factory/settings/settings.ts'
import { createSpawner, type RunOptions, type Spawner, type SpawnResult } from '../../src/factory/spawn/spawner.ts'
import { getWorkspacePaths, HOST_WORKSPACE, type WorkspacePaths } from '../../src/factory/workspace/paths.ts'
import type { Env, Ports } from '../../src/ports.ts'
import type { Process } from '../core/process.ts'
import type { ClientResponse, SendOptions } from './client.ts'
import { GATEWAY_URL, type SimGateway } from './gateway.ts'
import { REPO } from './requests.ts'
import { CONTROL_TOKEN, OPERATOR_TOKEN } from './secrets.ts'
import { type Actors, Service } from './service.ts'

export const FACTORY_URL = 'http://127.0.0.1:5555'
export const DATA_ROOT = '/data'

const POLICIES_PATH = '/api/gateway/policies'

const formatScopeQuery = (repo: string) => (repo === HOST_WORKSPACE ? 'scope=host' : `repo=${repo}`)

/** The factory host: its server, its operator's requests and the commands that run on it. */
export class SimFactory extends Service {
  override env: Env = {
    PATH: '/usr/bin',
    HYDRAFLOW_GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
    HYDRAFLOW_OPERATOR_TOKEN: OPERATOR_TOKEN,
  }
  /** The options of each `spawn` call, by the id of its process. */
  readonly spawnRequests = new Map<number, RunOptions>()
  readonly #gateway: SimGateway

  constructor(actors: Actors, gateway: SimGateway) {
    super('factory', actors)
    this.#gateway = gateway
    this.configure({
      repos: { [REPO]: { gateway_repo_class: 'client' } },
      gateway_base_url: GATEWAY_URL,
      gateway_fleet_ratchet_enabled: true,
    })
  }

  protected override startServer(ports: Ports) {
    return serveFactory({ dataRoot: DATA_ROOT, env: this.env, ports })
  }

  /** Synchronously replaces the top-level keys of `hfroute.json` that `changes` contains. */
  configure(changes: Partial<SettingsInput>): void {
    const path = getSettingsPath(DATA_ROOT)
    const current = JSON.parse(this.host.files.read(path) ?? '{}')
    this.host.files.write(path, JSON.stringify({ ...current, ...changes }, null, 2))
  }

  getPaths(repo = REPO): WorkspacePaths {
    return getWorkspacePaths(DATA_ROOT, repo)
  }

  /** Reads the payloads of the audit chain directly from its file. */
  audit(repo = REPO) {
    return this.host.files.readRows(this.getPaths(repo).audit).map(({ payload }) => payload)
  }

  /** Reads the payloads of the shadow chain directly from its file. */
  shadow(repo = REPO) {
    return this.host.files.readRows(this.getPaths(repo).shadow).map(({ payload }) => payload)
  }

  /** Sends a request from the operator's client. No token is sent unless `options.headers` has one. */
  async api(path: string, options: Omit<SendOptions, 'url'> = {}): Promise<ClientResponse> {
    await this.ensureStarted()
    return this.actors.getClient('operator').send({ ...options, url: FACTORY_URL + path })
  }

  /** Sends `mutation` with the operator token and returns the response, whatever its status. */
  mutate(mutation: unknown, repo = REPO): Promise<ClientResponse> {
    const headers = { authorization: `Bearer ${OPERATOR_TOKEN}` }
    return this.api(`${POLICIES_PATH}/mutations?${formatScopeQuery(repo)}`, { body: mutation, headers })
  }

  /** Creates or updates `policy` at the current revision and asserts success. Returns the new revision. `repo` may be `host`. */
  async save<Policy extends { id: string }>(policy: Policy, repo = REPO): Promise<number> {
    const { revision, policies } = (await this.api(`${POLICIES_PATH}?${formatScopeQuery(repo)}`)).json
    const kind = policies.some(({ id }: { id: string }) => id === policy.id) ? 'update' : 'create'
    const response = await this.mutate({ kind, policy, expected_revision: revision }, repo)
    assert.equal(response.status, 200, `${policy.id} was not saved: ${response.text}`)
    return response.json.revision
  }

  /** Equivalent to `hfroute canary arm`. */
  arm(repo = REPO): Promise<void> {
    return this.changeEnforcement({ action: 'arm', repo })
  }

  disarm(): Promise<void> {
    return this.changeEnforcement({ action: 'disarm' })
  }

  /** Equivalent to `hfroute enforcement enable`. `repos` are canonical names or globs. */
  enforce(repos = [REPO]): Promise<void> {
    return this.changeEnforcement({ action: 'enable', repos })
  }

  /** Equivalent to `hfroute enforcement disable`, with `--all` if `repos` is omitted. */
  unenforce(repos?: string[]): Promise<void> {
    return this.changeEnforcement(repos ? { action: 'disable', repos } : { action: 'disable-all' })
  }

  protected async changeEnforcement(change: EnforcementChange): Promise<void> {
    await this.host.run((ports) =>
      changeEnforcement({ ports, dataRoot: DATA_ROOT }, { change, actor: 'operator', source: 'cli' }),
    )
  }

  /** Runs an agent from a new process, as `hfroute run` does. */
  spawn(options: Partial<RunOptions> = {}): Promise<SpawnResult> {
    const request = { argv: ['claude', '-p'], role: 'implementer', ...options }
    return this.withSpawner((spawner, process) => {
      this.spawnRequests.set(process.id, request)
      return spawner.run(request)
    })
  }

  /**
   * Runs `program` in a new process on the factory host, with the gateway started.
   * @param program Receives the options for `createFactory`, and its own process.
   * @returns The result of `program`. Rejects with `ProcessCrashedError` if the process is killed first.
   */
  async runProgram<Result>(
    program: (options: { dataRoot: string; env: Env; ports: Ports }, process: Process) => Promise<Result>,
  ): Promise<Result> {
    await this.#gateway.ensureStarted()
    return this.host.run((ports, process) => program({ dataRoot: DATA_ROOT, env: this.env, ports }, process))
  }

  /** Like `runProgram`, but `callback` receives the library's `run`, `oneShot`, `director` and `lease`. */
  withSpawner<Result>(callback: (spawner: Spawner, process: Process) => Promise<Result>): Promise<Result> {
    return this.runProgram((options, process) => callback(createSpawner(options), process))
  }
}
