import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { REPOSITORY_ROOT } from './support/build.ts'
import { installClaudeCli } from './support/claude-cli.ts'
import { releaseResources } from './support/hfroute.ts'
import { REPO, startSpawnFixture, TOKENS } from './support/spawn-fixture.ts'

afterAll(releaseResources)

test('Claude Code finishes on the second account when the first runs out of credit in the middle of its run', async () => {
  const claudePath = installClaudeCli()
  const fixture = await startSpawnFixture({ isolated: true })
  async function runCommand(...args) {
    // If a spawn wrongly bypasses the gateway, `ANTHROPIC_BASE_URL` still directs it to a mock provider.
    const env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', ANTHROPIC_BASE_URL: fixture.urls.elsewhere }
    const result = await fixture.startCommand(args, { env }).finished
    expect(result.code, result.stdout + result.stderr).toBe(0)
    return result
  }
  for (const [id, variable, url] of [
    ['anthropic', 'FIRST_KEY', fixture.urls.exhausted],
    ['spare', 'SPARE_KEY', fixture.urls.anthropic],
  ])
    await runCommand('account', 'add', id, '--provider', 'anthropic', '--api-key-env', variable, '--base-url', url)
  await fixture.restartGateway({
    GATEWAY_ACCOUNTS_FILE: join(fixture.dataRoot, 'accounts.yaml'),
    GATEWAY_OPERATOR_TOKEN: TOKENS.HYDRAFLOW_OPERATOR_TOKEN,
    FIRST_KEY: 'first-key',
    SPARE_KEY: 'spare-key',
  })
  const guide = readFileSync(join(REPOSITORY_ROOT, 'docs/guides/fail-over-between-accounts.md'), 'utf8')
  writeFileSync(join(fixture.project, 'failover.yaml'), /```yaml\n(.*?)```/s.exec(guide)[1])
  await runCommand('policy', 'apply', 'failover.yaml', '--yes')
  await runCommand('enforcement', 'enable', REPO)

  writeFileSync(join(fixture.project, 'notes.txt'), 'notes')
  const toolCall = { name: 'Read', input: { file_path: join(fixture.project, 'notes.txt') } }
  const prompt = `TOOL ${Buffer.from(JSON.stringify(toolCall)).toString('base64url')}`
  const { stdout, stderr } = await runCommand('run', '--timeout', '60', '--', claudePath, '-p', prompt)

  expect(stdout.trim()).toBe('reply from anthropic')
  expect(stderr).toMatch(/account anthropic, spare/)
  const requests = fixture.takeRequests().filter(({ model }) => model)
  expect(requests.map(({ credential }) => credential)).toEqual(['first-key', 'first-key', 'spare-key'])
  const rows = readFileSync(join(fixture.gatewayEnv.GATEWAY_STATE_DIR, 'requests.jsonl'), 'utf8').trim().split('\n')
  expect(rows.map((line) => JSON.parse(line)).filter(({ model_served }) => model_served)).toMatchObject([
    { account_id: 'anthropic', status: 'completed' },
    { account_id: 'spare', status: 'completed' },
  ])
  const { stdout: accountList } = await runCommand('account', 'list')
  expect(accountList).toMatch(/anthropic.*credit/)
})
