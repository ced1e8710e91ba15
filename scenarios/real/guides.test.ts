// Runs the guides that continue from the quickstart. The other guides are run by `enforcement-guide.test.ts`,
// `reports.test.ts` and `install.test.ts`.
import { afterAll, expect, test } from 'vitest'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { releaseResources } from './support/hfroute.ts'
import {
  addMockBaseUrl,
  buildNginxCommand,
  buildPostgresCommand,
  buildServeCommand,
  runInSandbox,
  START_QUICKSTART_SERVER,
  STOP_SERVER,
} from './support/manual.ts'

afterAll(releaseResources)

const readGuideBlocks = (name: string, language = 'sh') => readCodeBlocks(`docs/guides/${name}.md`, language)
const runAfterQuickstart = (script: string) =>
  runInSandbox(`${START_QUICKSTART_SERVER}\nsource ~/.hfroute-tokens\n${script}`)
const RESTART_SERVER = `${STOP_SERVER}\n${buildServeCommand('ANTHROPIC_API_KEY=anthropic-key hfroute serve')}`

test('cap spend', async () => {
  const { output } = await runAfterQuickstart(`${readGuideBlocks('cap-spend').join('')}hfroute budget list`)

  expect(output).toMatch(/^per-issue +acme-project-x#123 +\$25\.00 +\$0\.01/m)
  expect(output).toMatch(/^monthly .*\$1,500\.00.*^acme-project-x#123 +1 .*^monthly .*\$2,000\.00/ms)
})

test('fail over between accounts', async () => {
  const [addAccount, applyPolicy, disableAccount, enableAccount] = readGuideBlocks('fail-over-between-accounts')
  // The agent sends one request before the guide disables its account, and one afterwards.
  const { output, requests } = await runAfterQuickstart(`
    ${addMockBaseUrl(addAccount.replace('…', 'spare-key'))}
    ${RESTART_SERVER}
    cat > failover.yaml <<'END'\n${readGuideBlocks('fail-over-between-accounts', 'yaml')[0]}END
    ${applyPolicy}
    mkfifo started disabled
    hfroute run --harness claude -- sh -c 'claude; echo > started; read line < disabled; claude' &
    read line < started
    ${disableAccount}
    echo > disabled
    wait $!
    ${enableAccount}`)

  expect(requests.map(({ credential }) => credential)).toEqual(['anthropic-key', 'spare-key'])
  expect(output).toMatch(/account anthropic, spare.*^anthropic +1 .*^spare +1 /ms)
})

test('run other agents', async () => {
  const [addAccount, ...runCommands] = readGuideBlocks('run-other-agents')
  // `codex.test.ts` and `opencode.test.ts` run the real programs.
  const { output, requests } = await runAfterQuickstart(`
    ${addMockBaseUrl(addAccount, '$MOCK_OPENAI_URL/v1')}
    export OPENAI_API_KEY=openai-key
    ${RESTART_SERVER}
    for name in codex opencode; do
      printf '#!/bin/sh\\nenv | grep -q hfgw_ && echo "%s has a key"' $name > bin/$name && chmod +x bin/$name
    done
    cat > agent.mjs <<'END'
      const { OPENAI_BASE_URL, OPENAI_API_KEY } = process.env
      const headers = { authorization: 'Bearer ' + OPENAI_API_KEY, 'content-type': 'application/json' }
      const body = JSON.stringify({ model: process.argv.at(-1) })
      await (await fetch(OPENAI_BASE_URL + '/chat/completions', { method: 'POST', headers, body })).text()\nEND
    ${runCommands.join('')}`)

  expect(output).toMatch(/codex has a key\n.*account openai.*\nopencode has a key\n.*account openai/)
  expect(requests).toMatchObject([{ url: '/v1/chat/completions', model: 'gpt-5.5', credential: 'Bearer openai-key' }])
})

test('run gateway replicas', async () => {
  const [saveBudgets, importLedger, startReplicas, restoreBudgets, restartReplica] = readGuideBlocks('run-replicas')
  const { output, requests } = await runAfterQuickstart(`
    ${readCodeBlocks('docs/quickstart.md', 'sh')[1]}
    ${saveBudgets}
    ${STOP_SERVER}
    ${buildPostgresCommand()}
    export ANTHROPIC_API_KEY=anthropic-key
    ${importLedger}${startReplicas}
    ${buildNginxCommand(readGuideBlocks('run-replicas', 'nginx')[0])}
    ${restoreBudgets}${restartReplica}
    hfroute budget list`)

  expect(requests).toHaveLength(2)
  // One request costs $0.0116. The first was imported, and the second was served during the restart.
  expect(
    output
      .trimEnd()
      .match(/^monthly +.*\$100\.00 +\$\S+/gm)
      .at(-1),
  ).toMatch(/\$0\.02\d*$/)
})
