// Carries out the changelog's upgrade steps verbatim, on the files and the database that 0.1.0 stored.
import { afterAll, expect, test } from 'vitest'
import { EXPECTED, FIXTURE_DIRECTORY } from '../formats/_release-0-1-0.ts'
import { readCodeBlocks, resolvePath } from '../manual/_markdown.ts'
import { releaseResources } from './support/hfroute.ts'
import { buildPostgresCommand, runInSandbox } from './support/manual.ts'
import { PROVIDER_KEYS, TOKENS } from './support/spawn-fixture.ts'

afterAll(releaseResources)

const FIXTURE_PATH = resolvePath(`fixtures/${FIXTURE_DIRECTORY}`)
const RESTORE_COMMANDS = {
  gateway_state: () => `cp -r ${FIXTURE_PATH}/gateway-state ~/.hydraflow/gateway`,
  postgres: () => `${buildPostgresCommand()}
    export GATEWAY_DATABASE_URL=postgres://hfroute@127.0.0.1/postgres
    psql --quiet --file ${FIXTURE_PATH}/postgres.sql $GATEWAY_DATABASE_URL > /dev/null`,
}

// Every process has its clock set to `clock_time`, so the fixture's keys never expire.
const CLOCK_SOURCE = `const { now } = Date; Date.now = () => now() + ${Date.parse(EXPECTED.clock_time) - Date.now()}`
const RELEASE_ENV = {
  ...TOKENS,
  GATEWAY_CONTROL_TOKEN: TOKENS.HYDRAFLOW_GATEWAY_CONTROL_TOKEN,
  GATEWAY_ANTHROPIC_API_KEY: PROVIDER_KEYS.anthropic,
  GATEWAY_ZAI_HARNESS_API_KEY: PROVIDER_KEYS.zai,
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(CLOCK_SOURCE)}`,
}

test.each(Object.keys(RESTORE_COMMANDS))('live keys and new features work after upgrading %s', async (store) => {
  const { keys, row_count } = EXPECTED[store]
  const liveKeys = keys.filter(({ revoked }) => !revoked)
  const buildRequestCommand = ({ token, model }) =>
    `ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_AUTH_TOKEN=${token} claude --model ${model} && echo served || echo refused`

  const { output, requests } = await runInSandbox(
    `cp -r ${FIXTURE_PATH}/data-root ~/.hydraflow
    ${RESTORE_COMMANDS[store]()}
    export GATEWAY_ANTHROPIC_BASE_URL=$MOCK_ANTHROPIC_URL GATEWAY_ZAI_HARNESS_BASE_URL=$MOCK_ZAI_URL
    ${readCodeBlocks('CHANGELOG.md', 'sh').join('')}
    ${keys.map(buildRequestCommand).join('\n')}
    hfroute run --repo acme/project-x --max-cost 1 -- claude --model claude-sonnet-5-6
    hfroute budget set pause --limit 0
    ${buildRequestCommand(liveKeys[0])}`,
    { env: RELEASE_ENV },
  )

  expect(output).toContain('No check failed')
  for (const { key_id } of liveKeys) expect(output).toContain(key_id)
  expect(output).toMatch(new RegExp(`^total +${row_count} `, 'm'))
  expect(output).toMatch(/^id: .*^ +fallback_on/ms)
  expect(output.match(/^(?:served|refused)$/gm)).toEqual([
    ...keys.map(({ revoked }) => (revoked ? 'refused' : 'served')),
    'refused',
  ])
  expect(requests.map(({ model }) => model)).toEqual([...liveKeys.map(({ model }) => model), 'claude-sonnet-5-6'])
})
