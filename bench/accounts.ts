// Measures the CPU cost of a mint and of a small request with 100 accounts, relative to one account. Linux only.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory } from '../scenarios/real/support/hfroute.ts'
import { FAILOVER_CAUSES } from '../src/protocol/account.ts'
import { readCpuMicros, startProvider, stopProcess } from './gateway/processes.ts'
import { mintKeys, sendRequests, startGateway } from './mint-fixture.ts'
import { printTable } from './table.ts'

const CONNECTIONS = 32
const BATCH_SIZE = 500
const WARM_UP_ROUNDS = 6
const ROUNDS = 24

const provider = await startProvider('json')

async function startWithAccounts(accountCount: number) {
  const directory = createTempDirectory()
  const ids = Array.from({ length: accountCount }, (_, index) => `account-${index}`)
  const fields = { provider: 'anthropic', api_key_env: 'ACCOUNT_KEY', base_url: provider.url, repo_ids: ['acme/*'] }
  writeFileSync(join(directory, 'accounts.json'), JSON.stringify({ accounts: ids.map((id) => ({ id, ...fields })) }))
  const gateway = await startGateway('', {
    GATEWAY_ANTHROPIC_API_KEY: '',
    GATEWAY_ACCOUNTS_FILE: join(directory, 'accounts.json'),
    GATEWAY_STATE_DIR: directory,
    ACCOUNT_KEY: 'not-a-real-key',
  })
  const createMintLoad = (v3Fields?: object) => (count: number) =>
    mintKeys(gateway, count, CONNECTIONS, undefined, v3Fields)
  const mintWithFailover = createMintLoad({ account_pool: ids, fallback_on: FAILOVER_CAUSES })
  const token = (await mintWithFailover(1))?.token
  const workloads: Record<string, (count: number) => Promise<unknown>> = {
    'Request, on a key that may fail over to every account': (count) =>
      sendRequests(gateway, token, count, CONNECTIONS),
    'Mint, with no pool': createMintLoad(),
    'Mint, with every account in its pool': createMintLoad({ account_pool: ids }),
    'Mint, with every account in its pool and failover': mintWithFailover,
  }
  return { gateway, workloads, cpuMicros: new Map<string, number>() }
}

const [baseline, subject] = [await startWithAccounts(1), await startWithAccounts(100)]
const workloadNames = Object.keys(baseline.workloads)
for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
  for (const name of workloadNames) {
    // Alternate the order, so that CPU speed drift affects both gateways equally.
    for (const { gateway, workloads, cpuMicros } of round % 2 ? [baseline, subject] : [subject, baseline]) {
      const startMicros = readCpuMicros(gateway.child)
      await workloads[name]?.(BATCH_SIZE)
      const micros = (readCpuMicros(gateway.child) - startMicros) / (ROUNDS * BATCH_SIZE)
      if (round >= 0) cpuMicros.set(name, (cpuMicros.get(name) ?? 0) + micros)
    }
  }
}
await Promise.all([baseline.gateway, subject.gateway, provider].map(({ child }) => stopProcess(child)))

printTable(
  ['Work', '1 account, µs CPU', '100 accounts, µs CPU', 'Ratio'],
  workloadNames.map((name) => {
    const [one = 0, hundred = 0] = [baseline.cpuMicros.get(name), subject.cpuMicros.get(name)]
    return [name, one, hundred, `${(hundred / one).toFixed(2)}x`]
  }),
)
