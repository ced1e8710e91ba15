// Runs the commands of the enforcement guide verbatim, on twelve repositories, with a data root on a small tmpfs.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { runInSandbox } from './support/manual.ts'
import { PROVIDER_KEYS, TOKENS } from './support/spawn-fixture.ts'

afterAll(releaseResources)

const GUIDE_PATH = 'docs/guides/enforce-on-every-repository.md'

test('a platform engineer backtests, rolls out and switches off a host file from the guide alone', async () => {
  const directory = createTempDirectory()
  const dataRoot = join(directory, 'data')
  mkdirSync(dataRoot)
  const repos = Array.from({ length: 12 }, (_, index) =>
    index < 4 ? [`client/app-${index + 1}`, { gateway_repo_class: 'client' }] : [`acme/service-${index - 3}`, {}],
  )
  writeFileSync(
    join(directory, 'hfroute.json'),
    JSON.stringify({ repos: Object.fromEntries(repos), gateway_fleet_ratchet_enabled: true }),
  )
  writeFileSync(join(directory, 'fleet.yaml'), readCodeBlocks(GUIDE_PATH, 'yaml')[0])
  const [backtest, tryCanary, enableAll, checkGuardrail, disableAll] = readCodeBlocks(GUIDE_PATH, 'sh')
  const script = `
    mount -t tmpfs -o size=1m tmpfs data
    cp hfroute.json data
    cp bin/claude bin/lint-bot
    GATEWAY_CONTROL_TOKEN=$HYDRAFLOW_GATEWAY_CONTROL_TOKEN GATEWAY_STATE_DIR=state \\
      GATEWAY_ANTHROPIC_BASE_URL=$MOCK_ANTHROPIC_URL GATEWAY_ANTHROPIC_API_KEY=${PROVIDER_KEYS.anthropic} \\
      GATEWAY_ZAI_HARNESS_BASE_URL=$MOCK_ZAI_URL GATEWAY_ZAI_HARNESS_API_KEY=${PROVIDER_KEYS.zai} \\
      hfroute gateway > gateway.log 2>&1 &
    servers=$!
    hfroute factory > factory.log 2>&1 &
    servers="$servers $!"
    for port in 8080 5555; do
      until curl --silent --output /dev/null http://127.0.0.1:$port/healthz; do kill -0 $servers; sleep 0.1; done
    done
    for _ in 1 2; do hfroute run --repo acme/service-1 --role explorer -- claude; done
    hfroute run --repo acme/service-2 --credit-failover -- claude
    hfroute run --repo client/app-1 --role implementer --credit-failover -- claude
    hfroute run --repo client/app-3 -- lint-bot
    ${[backtest, tryCanary, enableAll, checkGuardrail].map((block) => `echo '=== step'\n${block}`).join('')}
    echo '=== step'
    kill $servers
    wait $servers || true
    cat /dev/zero > data/filler || true
    ${disableAll}
    hfroute run --repo client/app-2 -- lint-bot
    rm data/filler
    hfroute enforcement history
    cp data/hfroute.json .`
  const env = { HYDRAFLOW_DATA_ROOT: dataRoot, HYDRAFLOW_OPERATOR_ID: 'alice', ...TOKENS }
  const { output, requests } = await runInSandbox(script, { directory, env })

  const [, backtestOutput, canaryOutput, enableOutput, guardrailOutput, disableOutput] = output.split('=== step\n')
  const maskTime = (text: string) => text.replace(/since \S+Z/, 'since a week ago')
  expect(maskTime(backtestOutput)).toBe(maskTime(readCodeBlocks(GUIDE_PATH, 'console')[0]))
  expect(canaryOutput).toMatch(
    /In client\/app-1, client\/app-2.*In acme\/service-1.*model claude-haiku-5-5 .*explorers-on-haiku/s,
  )
  expect(enableOutput).toMatch(
    /Blast radius of acme\/service-1.*Blast radius of client\/app-1.*Enforcing 12 repositories/s,
  )
  expect(enableOutput.match(/ enforced +off +enforced$/gm)).toHaveLength(12)
  expect(guardrailOutput).toMatch(
    /rejected: guardrail client-limits blocks planner.*exit 1\n.*selected: claude-sonnet-5-6.*glm-5\.3 +is forbidden by the guardrail client-limits\n.*\(guardrail-violation\): guardrail client-limits.*exit 125.*\(direct-bypass-forbidden\): policy client-limits.*exit 125/s,
  )
  expect(disableOutput).toMatch(
    /No space left on device.*Stopped enforcing every repository\..*direct agent.*alice +cli +arm client\/app-1.*alice +cli +enable \*/s,
  )
  expect(JSON.parse(readFileSync(join(directory, 'hfroute.json'), 'utf8'))).toMatchObject({
    gateway_enforcement_canary_repo: '',
    gateway_enforced_repos: [],
  })
  expect(requests.map(({ model }) => model)).toEqual([
    'claude-opus-5-6',
    'claude-opus-5-6',
    'glm-5.2',
    'glm-5.2',
    'claude-haiku-5-5',
  ])
})
