import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { REPOSITORY_ROOT } from './build.ts'
import { createTempDirectory, runHfroute, startServer } from './hfroute.ts'

/** Runs `init`, exports its tokens and starts a factory on an ephemeral port. `from` is a data root to copy first. */
export async function createOperatorFixture({ from }: { from?: string } = {}) {
  const root = createTempDirectory()
  if (from) cpSync(join(REPOSITORY_ROOT, from), root, { recursive: true })
  const initResult = await runHfroute(['init', 'Acme/Project-X', '--data-root', root])
  const tokens = Object.fromEntries(
    initResult.stdout
      .trimEnd()
      .split('\n')
      .map((line) => /^export (\w+)=(.+)$/.exec(line).slice(1)),
  )
  const env = { ...tokens, HYDRAFLOW_DATA_ROOT: root, HYDRAFLOW_OPERATOR_ID: 'alice' }
  const path = join(root, 'hfroute.json')
  const updateSettings = (overrides) =>
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...overrides }))
  updateSettings({ dashboard_port: 0 })
  const factory = await startServer('factory', { env })
  onTestFinished(() => factory.stop())
  updateSettings({ dashboard_port: Number(new URL(factory.url).port) })

  const runPolicyCommand = (commandLine, input = '', overrides = {}) =>
    runHfroute(['policy', ...commandLine.split(' ')], { env: { ...env, ...overrides }, cwd: REPOSITORY_ROOT, input })
  const runJsonCommand = async (commandLine, input = '') =>
    JSON.parse((await runPolicyCommand(`${commandLine} --json`, input)).stdout)
  const getRevision = async () => (await runJsonCommand('list')).revision
  return {
    root,
    directory: join(root, 'acme-project-x/routing'),
    tokens,
    env,
    factory,
    updateSettings,
    runPolicyCommand,
    runJsonCommand,
    getRevision,
  }
}
