// Measures the overhead of `hfroute run` against the startup of `node -e 0`, then the commands that read the same
// files.

import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory, releaseResources, startServer } from '../scenarios/real/support/hfroute.ts'
import { routingPolicySchema } from '../src/factory/policy/schema.ts'
import { type ChainHead, sealRecord } from '../src/factory/workspace/chain.ts'
import { getWorkspacePaths } from '../src/factory/workspace/paths.ts'
import { createPolicySet, serializeSnapshot } from '../src/factory/workspace/snapshot.ts'
import { openWorkspace } from '../src/factory/workspace/workspace.ts'
import { createFactory, nodePorts } from '../src/index.ts'
import { generateControlToken } from '../src/protocol/tokens.ts'
import { buildArgv, measureCommands, type Timing } from './commands.ts'
import { printHeading, printRow } from './table.ts'

const REPO = 'acme/project-x'
const ROUNDS = Number(process.env.ROUNDS ?? 25)
const LIBRARY_SPAWNS = 100
const ports = nodePorts()
const token = generateControlToken(ports.entropy)
const env = { PATH: process.env.PATH, HYDRAFLOW_GATEWAY_CONTROL_TOKEN: token }
const SPAWN = { argv: ['true'], provider: 'gateway', role: 'loop-1' } as const

const gateway = await startServer('gateway', {
  env: {
    GATEWAY_CONTROL_TOKEN: token,
    GATEWAY_PORT: '0',
    GATEWAY_STATE_DIR: join(createTempDirectory(), 'state'),
    // The child sends no request, so the gateway never connects to this URL.
    GATEWAY_ZAI_HARNESS_BASE_URL: 'http://provider.invalid',
    GATEWAY_ZAI_HARNESS_API_KEY: 'unused',
  },
})

const buildPolicy = (index: number) =>
  routingPolicySchema.parse({
    id: `rule-${index}`,
    match: { repo_ids: [REPO], principal_ids: [`loop-${index}`] },
    action: {
      provider_lock: 'zai-harness',
      requirement_map: [
        { requirement: { kind: 'capability', value: 'balanced' }, effective_model: `glm-5.${index % 4}` },
      ],
    },
  })

/**
 * Creates a data root with the canary armed. Its shadow log has `recordCount` copies of a record that a real spawn
 * wrote under 10 policies.
 */
async function createDataRoot(policyCount: number, recordCount: number, hasSnapshotFileHash = true): Promise<string> {
  const dataRoot = createTempDirectory()
  const paths = getWorkspacePaths(dataRoot, REPO)
  const settings = { repos: { [REPO]: {} }, gateway_base_url: gateway.url, gateway_enforcement_canary_repo: REPO }
  writeFileSync(join(dataRoot, 'hfroute.json'), JSON.stringify(settings))
  mkdirSync(paths.directory, { recursive: true })
  const writeSnapshot = (count: number) =>
    writeFileSync(
      paths.snapshot,
      serializeSnapshot(
        createPolicySet(
          1,
          Array.from({ length: count }, (_, index) => buildPolicy(index)),
        ),
      ),
    )

  writeSnapshot(10)
  await createFactory({ dataRoot, env }).run(SPAWN)
  const { payload } = JSON.parse(readFileSync(paths.shadow, 'utf8'))
  const file = openSync(paths.shadow, 'w')
  for (let head: ChainHead = null, count = 0; count < recordCount; count++) {
    const sealed: ReturnType<typeof sealRecord> = sealRecord(head, payload)
    writeSync(file, sealed.line)
    head = sealed.record
  }
  closeSync(file)

  writeSnapshot(policyCount)
  await openWorkspace({ ports, dataRoot, repo: REPO }).repair({ actor: 'bench', adopt: true })
  if (!hasSnapshotFileHash) {
    // HydraFlow's audit records also contain the full policy set, but no `snapshot_file_hash`.
    const { snapshot_file_hash: _, ...legacyPayload } = JSON.parse(readFileSync(paths.audit, 'utf8')).payload
    writeFileSync(paths.audit, sealRecord(null, legacyPayload).line)
  }
  return dataRoot
}

const formatMs = (value: number) => `${value.toFixed(value < 20 ? 1 : 0)} ms`

const [smallDataRoot, largeDataRoot] = [await createDataRoot(10, 10), await createDataRoot(1000, 100_000)]
const dataRoots = {
  '10 policies, 10 records': smallDataRoot,
  '1,000 policies, 10 records': await createDataRoot(1000, 10),
  '10 policies, 100,000 records': await createDataRoot(10, 100_000),
  '1,000 policies, 100,000 records': largeDataRoot,
  '1,000 policies that HydraFlow saved': await createDataRoot(1000, 10, false),
}

const runs = Object.values(dataRoots).map((root) =>
  buildArgv(root, 'run --provider gateway --role loop-1', '--', 'true'),
)
const [nodeBaseline, childBaseline, ...timings] = measureCommands(
  [[process.execPath, '-e', '0'], ['true'], ...runs],
  ROUNDS,
  env,
) as [Timing, Timing, ...Timing[]]
printHeading(
  '`hfroute run`, armed, with mint and revoke',
  'Added wall time',
  'Times bare node',
  'Added CPU',
  'Times bare node',
)
printRow('bare `node -e 0`', formatMs(nodeBaseline.wallMs), '1', formatMs(nodeBaseline.cpuMs), '1')
for (const [index, { wallMs, cpuMs }] of timings.entries()) {
  const [addedWallMs, addedCpuMs] = [wallMs - childBaseline.wallMs, cpuMs - childBaseline.cpuMs]
  printRow(
    Object.keys(dataRoots)[index] ?? '',
    formatMs(addedWallMs),
    (addedWallMs / nodeBaseline.wallMs).toFixed(1),
    formatMs(addedCpuMs),
    (addedCpuMs / nodeBaseline.cpuMs).toFixed(1),
  )
}

printHeading('Wall time', '10 policies, 10 records', '1,000 policies, 100,000 records')
const commands = ['canary status', 'canary blast-radius', `canary arm ${REPO}`, 'shadow', 'doctor']
for (const command of commands)
  printRow(
    `\`${command}\``,
    ...measureCommands([buildArgv(smallDataRoot, command), buildArgv(largeDataRoot, command)], 3, env).map(
      ({ wallMs }) => formatMs(wallMs),
    ),
  )

const libraryMs: number[] = []
for (const dataRoot of [smallDataRoot, largeDataRoot]) {
  const factory = createFactory({ dataRoot, env })
  const startMs = performance.now()
  for (let count = 0; count < LIBRARY_SPAWNS; count++) await factory.run(SPAWN)
  libraryMs.push((performance.now() - startMs) / LIBRARY_SPAWNS)
}
printRow('`factory.run` in the library', ...libraryMs.map(formatMs))
releaseResources()
