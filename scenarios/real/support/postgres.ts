import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'

const DEBIAN_ROOT = '/usr/lib/postgresql'
const NOBODY_UID = 65_534

/** Returns an ephemeral loopback port that was free at the time of the call. */
export async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

/** Debian installs the server programs under `DEBIAN_ROOT`, which is not on `PATH`. */
export function resolveProgram(name: string): string {
  const [newestVersion] = existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT).sort((a, b) => Number(b) - Number(a)) : []
  return newestVersion ? join(DEBIAN_ROOT, newestVersion, 'bin', name) : name
}

export async function runSql(url: string, text: string): Promise<pg.QueryResultRow[]> {
  const client = new pg.Client(url).on('error', () => {})
  await client.connect()
  return (await client.query(text).finally(() => client.end())).rows
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>

/** Starts a temporary cluster with default durability settings, in its own directory and on a free port. */
export async function startCluster() {
  const directory = mkdtempSync(join(tmpdir(), 'hfroute-pg-'))
  // PostgreSQL refuses to run as root.
  const owner = process.getuid?.() === 0 ? { uid: NOBODY_UID, gid: NOBODY_UID } : null
  if (owner) chownSync(directory, owner.uid, owner.gid)
  const options = { ...owner, cwd: directory, env: { PATH: process.env.PATH }, stdio: 'ignore' } as const
  execFileSync(
    resolveProgram('initdb'),
    ['-D', directory, '-U', 'hfroute', '-A', 'trust', '-E', 'UTF8', '--no-sync'],
    options,
  )
  const port = await findFreePort()
  const buildUrl = (database: string) => `postgres://hfroute@127.0.0.1:${port}/${database}`
  const spawnServer = () =>
    spawn(resolveProgram('postgres'), ['-D', directory, '-h', '127.0.0.1', '-p', `${port}`, '-k', ''], options)
  const isRunning = () => server.exitCode === null && server.signalCode === null
  let server = spawnServer()
  let databaseCount = 0
  process.on('exit', () => server.kill('SIGQUIT'))

  async function waitUntilReady(): Promise<void> {
    while (!(await runSql(buildUrl('postgres'), 'select 1').catch(() => null))) {
      assert(isRunning(), 'PostgreSQL did not start')
      await sleep(50)
    }
  }

  /** Stops the server without a checkpoint, so that the next start must recover from the write-ahead log. */
  async function crashServer(): Promise<void> {
    if (isRunning() && server.kill('SIGQUIT')) await once(server, 'exit')
  }

  await waitUntilReady()
  return {
    port,
    getPid: () => server.pid ?? 0,
    crash: crashServer,
    async start() {
      server = spawnServer()
      await waitUntilReady()
    },
    async createDatabase(): Promise<string> {
      const name = `gateway_${++databaseCount}`
      await runSql(buildUrl('postgres'), `create database ${name}`)
      return buildUrl(name)
    },
    async remove() {
      await crashServer()
      rmSync(directory, { recursive: true, force: true })
    },
  }
}
