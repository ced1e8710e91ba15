export { ACCOUNTS_PATH, getKeyPath, type SimAccountInput, type SimAccounts } from './actors/accounts.ts'
export type { AgentBehaviour, SimAgent } from './actors/agents.ts'
export type { Client, ClientResponse, OpenRequest } from './actors/client.ts'
export { DATA_ROOT, FACTORY_URL, type SimFactory } from './actors/factory.ts'
export { DATABASE_URL, GATEWAY_URL, type Key, type SimGateway, STATE_DIR } from './actors/gateway.ts'
export * from './actors/requests.ts'
export * from './actors/secrets.ts'
export { type CheckOptions, check } from './check.ts'
export { catchCrash, type Process, ProcessCrashedError } from './core/process.ts'
export type { SimDatabase } from './database/database.ts'
export type { DatabaseStatement, StatementFault, StatementMatcher } from './database/faults.ts'
export type { CrashKind, DiskError, FaultHandle } from './disk/faults.ts'
export type { DiskOperation } from './disk/operation.ts'
export { checkRegression, regressionFiles } from './explore/regression.ts'
export type { SweepResult } from './explore/sweep-result.ts'
export type { Host } from './host.ts'
export { readFixture, readFixtureDirectory, readPolicies } from './inputs.ts'
export type { Exchange } from './network/exchange.ts'
export {
  buildJsonResponse,
  EVENT_STREAM_HEADERS,
  getDefaultResponse,
  type MockResponse,
  UPSTREAM_HOSTS,
  UPSTREAM_URLS,
  type UpstreamRequest,
} from './providers/mock-provider.ts'
export * from './providers/responses.ts'
export { type NamedScenario, type Scenario, scenario } from './scenario.ts'
export type { StoreKind, World } from './world.ts'
