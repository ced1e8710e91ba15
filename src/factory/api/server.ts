import { createServer, type Server } from 'node:http'
import { formatAddressUrl } from '../../io/http-server.ts'
import { withTimeout } from '../../io/time.ts'
import type { Address, Env, Ports } from '../../ports.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { type RepoSettings, readSettings } from '../settings/settings.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import { WRITE_LOCK_TIMEOUT_MS } from '../workspace/store.ts'
import { openWorkspace, type Workspace } from '../workspace/workspace.ts'
import { createFactoryApp } from './app.ts'
import type { WriteGate } from './wire.ts'
import { type AccessConfig, getOperatorToken, getWriteGate, isLoopback } from './write-gate.ts'

const DRAIN_TIMEOUT_MS = WRITE_LOCK_TIMEOUT_MS + 2000

export interface FactoryOptions {
  dataRoot: string
  env: Env
  ports: Ports
  /** Directory of the built console. If omitted, only the API is served. */
  consoleDirectory?: string
}

export interface RunningFactory {
  url: string
  /** State of the write gate at startup. */
  writeGate: WriteGate
  /** Stops listening and waits up to `DRAIN_TIMEOUT_MS` for in-flight requests. */
  close(): Promise<void>
}

/** Recovers every workspace, then listens on `dashboard_host` and `dashboard_port`. */
export async function serveFactory({
  dataRoot,
  env,
  ports,
  consoleDirectory,
}: FactoryOptions): Promise<RunningFactory> {
  const settings = await readSettings(ports.disk, dataRoot)
  const workspaces = new Map<string, Workspace>()
  const openCachedWorkspace = (name: string) =>
    workspaces.getOrInsertComputed(name, (repo) => openWorkspace({ ports, dataRoot, repo }))
  const getWorkspace = (repo: RepoSettings | null) => openCachedWorkspace(repo?.name ?? HOST_WORKSPACE)
  const readSnapshot = (name: string) => openCachedWorkspace(name).read()
  await Promise.all([...Object.values(settings.repos), null].map((repo) => recoverOnStartup(getWorkspace(repo), ports)))

  const server = createServer()
  const boundAddress = await bindServer(ports, server, { host: settings.dashboard_host, port: settings.dashboard_port })
  const accessConfig: AccessConfig = { boundToLoopback: isLoopback(boundAddress.host), token: getOperatorToken(env) }
  const handleRequest = createFactoryApp(
    { ports, env, dataRoot, accessConfig, getWorkspace, readSnapshot },
    consoleDirectory,
  )
  const pendingRequests = new Set<Promise<unknown>>()
  server.on('request', (request, response) => {
    response.sendDate = false
    const responseClosed = new Promise((resolve) => response.once('close', resolve))
    // Waits for both: a mutation continues after its client disconnects, and a large response after its handler
    // returns.
    const done: Promise<unknown> = Promise.all([handleRequest(request, response), responseClosed]).then(() =>
      pendingRequests.delete(done),
    )
    pendingRequests.add(done)
  })

  return {
    url: formatAddressUrl(boundAddress),
    writeGate: getWriteGate(accessConfig, settings),
    async close() {
      server.close()
      await withTimeout(ports.clock, DRAIN_TIMEOUT_MS, Promise.all(pendingRequests))
      server.closeAllConnections()
    },
  }
}

/** Logs recovery errors instead of throwing, so that one corrupt `workspace` does not prevent startup. */
async function recoverOnStartup(workspace: Workspace, { log }: Ports): Promise<void> {
  const { repo } = workspace
  try {
    const outcome = await workspace.recover()
    if (outcome === 'still-open')
      log.warn({ repo }, 'an open transaction cannot be closed; run `hfroute policy repair`')
    else if (outcome !== 'clean') log.info({ repo, outcome }, 'recovered an open transaction')
  } catch (error) {
    log.error({ repo, code: getErrorCode(error) }, 'recovery failed, and will be tried again before the next write')
  }
}

const bindServer = ({ network }: Ports, server: Server, address: Address): Promise<Address> =>
  network.listen(server, address).catch((error: unknown) => {
    const code = getErrorCode(error)
    const hint =
      code === 'EADDRINUSE'
        ? 'stop what is using the port, or change dashboard_port in hfroute.json'
        : 'check dashboard_host and dashboard_port in hfroute.json'
    throw new Failure('usage', `the factory cannot listen on ${address.host} port ${address.port} (${code})`, hint)
  })
