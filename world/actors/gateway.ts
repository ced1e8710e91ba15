import assert from 'node:assert/strict'
import { type Gateway, startGateway } from '../../src/gateway/gateway.ts'
import { readGatewaySettings } from '../../src/gateway/settings.ts'
import type { Env, Ports } from '../../src/ports.ts'
import type { LedgerRow } from '../../src/protocol/ledger.ts'
import type { MintV1Input, MintV2Input, MintV2Response, RevokeResponse } from '../../src/protocol/mint.ts'
import type { ActiveRoutesView, LeaseView, ReloadError } from '../../src/protocol/views.ts'
import type { SimDatabase } from '../database/database.ts'
import { UPSTREAM_URLS } from '../providers/mock-provider.ts'
import type { ClientResponse, OpenRequest, RequestHead, SendOptions } from './client.ts'
import { buildMessageBody, buildMintRequest, buildUnboundMintRequest } from './requests.ts'
import { CONTROL_TOKEN, DATABASE_PASSWORD, OPERATOR_TOKEN, PROVIDER_KEYS, READ_TOKEN } from './secrets.ts'
import { type Actors, Service } from './service.ts'

export const GATEWAY_URL = 'http://gateway:8080'
export const STATE_DIR = '/state'
export const DATABASE_URL = `postgres://gateway:${DATABASE_PASSWORD}@database/hfroute?sslmode=disable`

/** Returns true for `gateway` and its replicas `gateway-2`, `gateway-3` and so on. */
export const isGatewayHost = (hostName: string): boolean => hostName === 'gateway' || hostName.startsWith('gateway-')

export interface Key {
  key_id: string
  token: string
}

type WithPath<Options> = Omit<Options, 'url'> & { path?: string }

/** The production gateway on a simulated host, with helpers that send requests to it. */
export class SimGateway extends Service {
  override env: Env = {
    GATEWAY_CONTROL_TOKEN: CONTROL_TOKEN,
    GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN,
    GATEWAY_READ_TOKEN: READ_TOKEN,
    GATEWAY_HOST: '0.0.0.0',
    GATEWAY_STATE_DIR: STATE_DIR,
    GATEWAY_ANTHROPIC_BASE_URL: UPSTREAM_URLS.anthropic,
    GATEWAY_ANTHROPIC_API_KEY: PROVIDER_KEYS.anthropic,
    GATEWAY_ZAI_HARNESS_BASE_URL: UPSTREAM_URLS['zai-harness'],
    GATEWAY_ZAI_HARNESS_API_KEY: PROVIDER_KEYS['zai-harness'],
  }
  readonly url: string
  /** Every gateway of the world, starting with the host `gateway`. */
  readonly replicas: SimGateway[]
  readonly #database: SimDatabase
  #keyCount = 0
  #server: Gateway | null = null

  /** @param replicas The existing gateways. The new one adds itself to this array. */
  constructor(actors: Actors, database: SimDatabase, replicas: SimGateway[] = []) {
    super(replicas.length === 0 ? 'gateway' : `gateway-${replicas.length + 1}`, actors)
    this.url = `http://${this.host.name}:8080`
    this.#database = database
    this.replicas = replicas
    replicas.push(this)
    if (database.isUp) this.env = { ...this.env, GATEWAY_DATABASE_URL: DATABASE_URL }
  }

  /** Adds a gateway with a copy of `env`, on its own host and disk. It shares the database, and starts on first use. */
  addReplica(): SimGateway {
    assert(this.env.GATEWAY_DATABASE_URL, "replicas need PostgreSQL; set the scenario's `stores` to ['postgres']")
    return Object.assign(new SimGateway(this.actors, this.#database, this.replicas), { env: { ...this.env } })
  }

  get settings() {
    return readGatewaySettings(this.env, '/home')
  }

  protected override async startServer(ports: Ports) {
    this.#server = await startGateway({ settings: this.settings, ports })
    return this.#server
  }

  /** Reloads a running gateway, as SIGHUP does, and returns the errors that it reports. */
  async reload(): Promise<ReloadError[]> {
    if (this.isUp) await this.ensureStarted()
    if (!this.process?.isAlive || !this.#server) return []
    this.host.context.recordEvent('note', this.host.name, 'is asked to reload')
    return this.process.rejectOnExit(this.#server.reload())
  }

  /** Sends a request with the control token. */
  control(method: string, path: string, body?: unknown, headers?: RequestHead['headers']): Promise<ClientResponse> {
    return this.send(CONTROL_TOKEN, { method, path, body, headers })
  }

  /** Sends a request with `token` as the bearer token. The default is a Messages request for `MODEL`. */
  async send(
    token: string,
    { path = '/v1/messages', ...options }: WithPath<SendOptions> = {},
  ): Promise<ClientResponse> {
    const client = this.actors.getCurrentClient()
    await this.ensureStarted()
    const headers = { authorization: `Bearer ${token}`, ...options.headers }
    return client.send({ body: buildMessageBody(), ...options, url: this.url + path, headers })
  }

  /** Like `send`, but the caller writes the body and reads the response. */
  open(token: string, { path = '/v1/messages', ...options }: WithPath<RequestHead> = {}): OpenRequest {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...options.headers }
    return this.actors.getCurrentClient().open({ ...options, url: this.url + path, headers })
  }

  /** Sends a v2 mint request and asserts status 200. */
  mint(request: MintV2Input): Promise<MintV2Response> {
    return this.#requestExpectingStatus(200, 'POST', '/control/v2/keys', request)
  }

  async boundKey(overrides: Partial<MintV2Input> = {}): Promise<Key> {
    const attemptId = `${this.host.name.replace('gateway', 'key-attempt')}-${++this.#keyCount}`
    const response = await this.mint(buildMintRequest(attemptId, overrides))
    assert(response.credential_state === 'issued', `no key was issued: ${response.decision.reason}`)
    return response
  }

  unboundKey(overrides: Partial<MintV1Input> = {}): Promise<Key> {
    return this.#requestExpectingStatus(201, 'POST', '/control/v1/keys', buildUnboundMintRequest(overrides))
  }

  revoke(keyId: string): Promise<RevokeResponse> {
    return this.#requestExpectingStatus(200, 'DELETE', `/control/v1/keys/${keyId}`)
  }

  getActiveRoutes(): Promise<ActiveRoutesView> {
    return this.#requestExpectingStatus(200, 'GET', '/control/v2/routes/active')
  }

  async leases(): Promise<LeaseView[]> {
    return (await this.getActiveRoutes()).leases
  }

  /** Reads the rows directly from the ledger file, or those of all replicas from the database, in commit order. */
  ledger(): LedgerRow[] {
    if (!this.env.GATEWAY_DATABASE_URL) return this.host.files.readRows(this.settings.ledgerPath)
    const rows = this.#database.query('select line from hfroute_ledger order by xmin::text::bigint, request_id')
    return rows.map(({ line }) => JSON.parse(line))
  }

  async #requestExpectingStatus<Body>(
    expectedStatus: number,
    method: string,
    path: string,
    body?: unknown,
  ): Promise<Body> {
    const response = await this.control(method, path, body)
    assert.equal(response.status, expectedStatus, `${method} ${path} returned ${response.status} ${response.text}`)
    return response.json
  }
}
