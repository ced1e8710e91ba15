import { once } from 'node:events'
import { appendFileSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { REPOSITORY_ROOT } from './support/build.ts'
import { createTempDirectory, releaseResources, runHfroute } from './support/hfroute.ts'
import { createOperatorFixture } from './support/operator-fixture.ts'
import { startInTerminal } from './support/terminal.ts'

afterAll(releaseResources)

const CHEAP_PLANNERS_PATH = 'docs/examples/cheap-planners.yaml'
const buildPolicyYaml = (id, role, model) => `id: ${id}
match: {repo_ids: [acme/project-x], roles: [${role}]}
action: {requirement_map: [{requirement: {kind: capability, value: balanced}, effective_model: ${model}}]}
`

const matchResult = (code, stdout, stderr = /^$/) => ({
  code,
  signal: null,
  stdout: expect.stringMatching(stdout),
  stderr: expect.stringMatching(stderr),
})

test('init prints new tokens, stores none, and preserves manual edits to hfroute.json', async () => {
  const root = createTempDirectory()
  const runInit = (repo) => runHfroute(['init', repo, '--data-root', root])
  const first = await runInit('a-b/c')
  appendFileSync(join(root, 'hfroute.json'), '// ours\n')
  const second = await runInit('acme/other')

  const exportsPattern =
    /^export HYDRAFLOW_OPERATOR_TOKEN=(hfop_\S{43})\n\S+ HYDRAFLOW_GATEWAY_CONTROL_TOKEN=(\S+)\n\S+ GATEWAY_CONTROL_TOKEN=\2\n\S+ GATEWAY_OPERATOR_TOKEN=\1\n$/
  expect([first, second]).toEqual([
    matchResult(0, exportsPattern, /^Created/),
    matchResult(0, exportsPattern, /^Added/),
  ])
  expect(second.stdout).not.toBe(first.stdout)
  const stored = readdirSync(root)
    .map((name) => readFileSync(join(root, name), 'utf8'))
    .join('')
  expect(stored).toMatch(/"a-b\/c".*"acme\/other".*"gateway_fleet_ratchet_enabled": true.*\/\/ ours/s)
  expect(stored).not.toMatch(/hfop_|hfgwctl_/)
  expect(await runInit('a/b-c')).toEqual(matchResult(2, /^$/, /would share the directory a-b-c/))
  expect(await runInit('project-x')).toEqual(matchResult(2, /^$/, /owner\/repo/))
})

test('the commands in docs/policies.md run verbatim and print the documented output', async () => {
  const { runPolicyCommand } = await createOperatorFixture()
  const documentation = readFileSync(join(REPOSITORY_ROOT, 'docs/policies.md'), 'utf8')
  const steps = [...documentation.matchAll(/^\$ hfroute policy (.+)\n((?:(?!\$ |```).*\n)*)/gm)]
  const maskTimestamps = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:]+Z/g, '<time>')

  for (const [, commandLine, expectedOutput] of steps)
    expect(maskTimestamps((await runPolicyCommand(commandLine)).stdout)).toBe(maskTimestamps(expectedOutput))
  expect(steps.length).toBeGreaterThan(3)
})

test('a file of several policies is one revision, even where one by one they would conflict', async () => {
  const { runPolicyCommand, runJsonCommand } = await createOperatorFixture()
  await runPolicyCommand(
    'apply - --yes',
    `${buildPolicyYaml('a', 'planner', 'glm-5.3')}---\n${buildPolicyYaml('b', 'reviewer', 'glm-5.2')}`,
  )

  const singleResult = await runPolicyCommand('apply - --yes', buildPolicyYaml('a', 'reviewer', 'glm-5.3'))
  const swapped = await runJsonCommand(
    'apply - --yes',
    `${buildPolicyYaml('a', 'reviewer', 'glm-5.3')}---\n${buildPolicyYaml('b', 'planner', 'glm-5.2')}`,
  )

  expect(singleResult).toEqual(
    matchResult(1, /^$/, /^error: stdin:1: a has a different action .*equal-precedence-conflict/),
  )
  expect(swapped).toMatchObject({ saved: true, revision: 2, actor: 'alice', diff: { changed: ['a', 'b'] } })
  expect(await runJsonCommand('explain --role planner')).toMatchObject({ effective_model: 'glm-5.2', enforced: false })
  expect(await runJsonCommand('explain --role planner --revision 1')).toMatchObject({ effective_model: 'glm-5.3' })
})

test('a guardrail that names its repository with a .git suffix applies to it', async () => {
  const { runJsonCommand } = await createOperatorFixture()
  const match = { repo_ids: ['Acme/Project-X.git'] }
  const guardrail = { id: 'limits', guardrail: true, match, action: { allowed_patterns: ['glm-*'] } }

  await runJsonCommand('apply - --host --yes', JSON.stringify(guardrail))

  expect(await runJsonCommand('explain --model opus')).toMatchObject({ guardrail_id: 'limits' })
})

test("show piped into apply changes nothing, in HydraFlow's own data root too; an edit in the pipeline is saved", async () => {
  const { runPolicyCommand, runJsonCommand, getRevision } = await createOperatorFixture({
    from: 'fixtures/vectors/data-root/clean',
  })
  const initialRevision = await getRevision()
  const { stdout: shownYaml } = await runPolicyCommand('show')

  for (const text of [
    shownYaml,
    (await runPolicyCommand('show --json')).stdout,
    (await runPolicyCommand('show --revision 0')).stdout,
  ])
    expect(await runPolicyCommand('apply -', text)).toEqual(matchResult(0, /^Nothing to change/))
  expect(await runPolicyCommand('apply - --yes', shownYaml.replace('id: global-default', '$&\npriority: 3'))).toEqual(
    matchResult(1, /^$/, /^error: stdin:3: id global-default is an inherited policy/),
  )
  expect(await runJsonCommand('apply - --yes', shownYaml.replace('priority: 10', 'priority: 3'))).toMatchObject({
    revision: initialRevision + 1,
    diff: { added: [], changed: ['pin-zai'], removed: [] },
  })
})

test('explain reports the decision that a spawn would get, including aliases and legacy overrides', async () => {
  const { runPolicyCommand, updateSettings } = await createOperatorFixture()
  await runPolicyCommand('apply docs/examples/opus-for-reviews.yaml --yes')
  updateSettings({ model_aliases: { haiku: 'claude-opus-5-6' }, gateway_enforcement_canary_repo: 'acme/project-x' })

  expect(await runPolicyCommand('explain --role reviewer --model opus')).toEqual(
    matchResult(0, /^selected: claude-opus.*Enforced +yes/s),
  )
  expect(await runPolicyCommand('explain --role planer --model opus')).toEqual(
    matchResult(1, /^rejected: policy no-opus/, /mean planner/),
  )
  expect(await runPolicyCommand('explain --model haiku')).toEqual(
    matchResult(1, /^rejected: haiku resolves to claude-opus-5-6/),
  )
  expect(await runPolicyCommand('explain --credit-failover')).toEqual(
    matchResult(0, /^selected: glm-5.2 on legacy-zai-harness/),
  )
  updateSettings({ gateway_fleet_ratchet_enabled: false })
  expect(await runPolicyCommand('explain --revision 0 --model glm-5.3')).toEqual(
    matchResult(0, /^selected: .*no policy applies.*does not use the gateway/s),
  )
  expect(await runPolicyCommand('matrix --requirement literal_family:claude-opus')).toEqual(
    matchResult(0, /planner +one-shot +\S+ +rejected +no-opus +model-not-allowed.*reviewer +agentic +\S+ +managed/s),
  )
})

test('saving requires confirmation, the token and a factory, and each error names what is missing', async () => {
  const { runPolicyCommand, factory, updateSettings, getRevision } = await createOperatorFixture()
  const runApply = (flags, env = {}) => runPolicyCommand(`apply ${CHEAP_PLANNERS_PATH}${flags}`, '', env)
  const previewPattern = /explorer, planner +legacy route +glm-5.3/

  expect(await runApply('')).toEqual(matchResult(2, previewPattern, /hint: add --yes/))
  expect(await runApply(' -y', { HYDRAFLOW_OPERATOR_TOKEN: '' })).toEqual(
    matchResult(2, previewPattern, /TOKEN is not set/),
  )
  expect(await runApply(' -y', { HYDRAFLOW_OPERATOR_TOKEN: 'wrong' })).toEqual(
    matchResult(1, previewPattern, /unauthenticated-operator/),
  )
  expect(await runApply(' -y --expect-revision 4')).toEqual(
    matchResult(1, /^$/, /revision 0 is current \(stale-revision\)/),
  )
  updateSettings({ gateway_policy_workspace_enabled: false })
  expect(await runApply(' -y')).toEqual(matchResult(1, previewPattern, /workspace-disabled/))
  await factory.stop()
  expect(await runApply(' -y')).toEqual(
    matchResult(1, previewPattern, /no factory answers.*\nhint: start `hfroute factory`/),
  )
  expect(await runApply(' --dry-run')).toEqual(matchResult(0, previewPattern))
  expect(await getRevision()).toBe(0)
})

test('apply prompts on a terminal, and reports a conflicting save made during the prompt', async () => {
  const { runPolicyCommand, env, runJsonCommand } = await createOperatorFixture()
  const answerPrompt = async (answer, beforeAnswer = async () => {}) => {
    const session = startInTerminal(['policy', 'apply', CHEAP_PLANNERS_PATH], { env, cwd: REPOSITORY_ROOT })
    await session.waitForText('[y/N]')
    await beforeAnswer()
    return session.sendKeysAndWait(answer)
  }

  expect(await answerPrompt('\n')).toMatchObject({ code: 1, output: expect.stringContaining('nothing was saved') })
  expect(await answerPrompt('\x04')).toMatchObject({ code: 1 })
  expect(
    await answerPrompt('y\n', () => runPolicyCommand('apply - --yes', buildPolicyYaml('other', 'reviewer', 'glm-5.2'))),
  ).toMatchObject({
    code: 1,
    output: expect.stringContaining('revision 1 is current'),
  })
  expect(await answerPrompt('y\n')).toMatchObject({ code: 0 })
  expect((await runJsonCommand('history')).records.map(({ payload }) => payload.diff.added)).toEqual([
    ['other'],
    ['cheap-planners'],
  ])
})

test('the token is sent only to a factory, and a write whose response is lost is not retried', async () => {
  const { runPolicyCommand, root } = await createOperatorFixture()
  const receivedRequests = []
  let healthBody = '<html>'
  const server = createServer((request, response) => {
    receivedRequests.push(`${request.method} ${request.headers.authorization ? 'with' : 'without'} token`)
    if (request.method === 'GET') response.end(healthBody)
    else request.socket.destroy()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close())
  const runApply = () =>
    runPolicyCommand(`apply ${CHEAP_PLANNERS_PATH} -y --factory-url http://127.0.0.1:${server.address().port}`)

  expect((await runApply()).stderr).toMatch(/is not a factory/)
  healthBody = JSON.stringify({ status: 'ok', write_gate: 'enabled', data_root: realpathSync(root) })
  expect((await runApply()).stderr).toMatch(/may or may not be saved/)
  expect(receivedRequests).toEqual(['GET without token', 'GET without token', 'POST with token'])
})

test('an invalid policy is reported before it is saved, and a secret is never echoed', async () => {
  const { runPolicyCommand, tokens, updateSettings, runJsonCommand, getRevision } = await createOperatorFixture()
  const lockedPolicy = buildPolicyYaml('a', 'planner', 'glm-5.3').replace(
    'action: {',
    'action: {provider_lock: anthropic, ',
  )
  const manyPolicies = Array.from(
    { length: 2000 },
    (_, index) => `priority: ${index}\n${buildPolicyYaml(`p${index}`, 'planner', 'glm-5.3')}`,
  )

  const secretResult = await runPolicyCommand(
    'apply - --yes',
    buildPolicyYaml('a', 'planner', tokens.HYDRAFLOW_OPERATOR_TOKEN),
  )

  expect(secretResult).toEqual(matchResult(1, /^$/, /credential-shaped-value/))
  expect(secretResult.stderr).not.toContain('hfop_')
  expect(await runPolicyCommand('apply - --dry-run', lockedPolicy)).toEqual(
    matchResult(0, /held/, /^warning: a can never serve capability/),
  )
  expect(await runPolicyCommand('apply - --yes', buildPolicyYaml('a', 'planer', 'x'))).toEqual(
    matchResult(2, /^$/, /stdin:2: .*\n.*mean planner/),
  )
  expect(await runPolicyCommand('apply - --yes', 'id: a')).toEqual(
    matchResult(1, /^$/, /repo_ids must name acme\/project-x/),
  )
  expect(await runPolicyCommand('apply - --yes', manyPolicies.join('---\n'))).toEqual(
    matchResult(1, /^$/, /the limit per write is 256 KB/),
  )
  expect(await runPolicyCommand('apply none.yaml')).toEqual(matchResult(2, /^$/, /none.yaml cannot be read \(ENOENT\)/))
  expect(await getRevision()).toBe(0)

  updateSettings({ repos: { 'acme/project-x': {}, 'acme/other': {} } })
  expect(await runPolicyCommand('list')).toEqual(matchResult(2, /^$/, /add --repo/))
  expect(await runJsonCommand(`apply ${CHEAP_PLANNERS_PATH} --yes`)).toMatchObject({
    repo: 'acme/project-x',
    saved: true,
  })
  expect(await runJsonCommand(`apply ${CHEAP_PLANNERS_PATH} --yes --repo acme/other`)).toMatchObject({
    saved: false,
    code: 'out-of-scope',
  })
  expect(await runJsonCommand(`apply ${CHEAP_PLANNERS_PATH} --yes --repo acme/other --retarget`)).toMatchObject({
    repo: 'acme/other',
    saved: true,
  })
  expect(await runPolicyCommand('rollback 0 --yes --repo acme/other')).toEqual(
    matchResult(0, /undo: .* rollback 1 --repo acme\/other/),
  )
})

test('corruption blocks reads and writes until repair, which needs no factory and no JSON editing', async () => {
  const { runPolicyCommand, runJsonCommand, directory, factory } = await createOperatorFixture()
  await runPolicyCommand(`apply ${CHEAP_PLANNERS_PATH} --yes`)

  appendFileSync(join(directory, 'policy-audit.jsonl'), '{"torn')
  expect(await runPolicyCommand('verify')).toEqual(
    matchResult(1, /^$/, /audit-chain-broken.*\nhint: run `hfroute policy repair`/),
  )
  expect(await runPolicyCommand('rollback 0 --yes')).toEqual(matchResult(1, /^$/, /audit-chain-broken/))
  expect(await runPolicyCommand('repair --dry-run')).toEqual(matchResult(0, /^Found: .*Would restore 1 policy/s))
  expect(await runPolicyCommand('repair')).toEqual(matchResult(0, /policy-audit\.jsonl\.damaged-1.*Restored 1 policy/s))
  expect(await runPolicyCommand('disable cheap-planners --yes')).toEqual(matchResult(0, /Saved revision/))
  expect(await runPolicyCommand('disable cheap-planners --yes')).toEqual(matchResult(0, /^Nothing to change/))

  await factory.stop()
  const path = join(directory, 'policies.json')
  const snapshot = JSON.parse(readFileSync(path, 'utf8'))
  writeFileSync(path, JSON.stringify({ ...snapshot, policies: [...snapshot.policies, { id: 'global' }] }))
  expect(await runPolicyCommand('explain')).toEqual(matchResult(1, /^held: .*snapshot-unavailable/))
  expect(await runPolicyCommand('repair --adopt')).toEqual(matchResult(0, /add global.*Adopted 2 policies/s))

  rmSync(path)
  for (const command of ['list', 'show', 'matrix'])
    expect(await runPolicyCommand(command)).toEqual(matchResult(1, /^$/, /is missing/))
  await runPolicyCommand('repair')
  expect(await runPolicyCommand('list')).toEqual(
    matchResult(0, /cheap-planners +disabled.*global +enabled, inherited/s),
  )
  expect(await runJsonCommand('verify')).toMatchObject({ ok: true, verified: true })
})
