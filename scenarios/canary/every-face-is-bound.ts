import assert from 'node:assert/strict'
import { findShadowRecord } from '../../src/factory/enforcement/shadow-report.ts'
import { buildPinPolicy, DATA_ROOT, getDefaultResponse, REPO, scenario } from '../../world/index.ts'
import { getLastItem, INVOCATION_MODES, listMintRequests, observeSpawn } from '../spawn/_support.ts'

const MODEL_ENV_PATTERN =
  /^(ANTHROPIC_\w*MODEL|CLAUDE_CODE_(SUBAGENT_MODEL\w*|DISABLE_LEGACY_MODEL_REMAP|DISABLE_REFUSAL_FALLBACK|DISABLE_ADVISOR_TOOL))$/

export default scenario({
  guarantee:
    'With the canary armed, every invocation mode gets a bound key, only the model changes, and all records agree on model and decision.',
  adr: ['0141 D1', '0141 D2', '0141 Cons'],
  proves: [
    'all-seams-enforce',
    'one-shot-is-enforced',
    'only-model-changes',
    'models-agree-everywhere',
    'decision-ids-join',
    'director-gets-bound-key',
    'director-is-not-a-worker',
    'two-accounts-only',
    'no-supersede-fields',
  ],
  seeds: 3,
  async run(world) {
    const { factory, gateway, upstream, agents, choose, until } = world
    const invocationMode = choose.each('face', INVOCATION_MODES)
    const [model, account] = choose.each('model', [
      ['glm-5.3', 'legacy-zai-harness'],
      ['claude-haiku-5-5', 'legacy-anthropic'],
    ])
    // A director has no `worker_role`, even if `role` names a worker role.
    const options = { argv: ['claude', '--model=default', '-p', '--verbose'], role: 'implementer', issue: 42 }
    await factory.save(buildPinPolicy('rule', model))
    const before = (await observeSpawn(world, invocationMode, options)).observed

    await factory.arm()
    await gateway.start({ GATEWAY_GOVERNED_REPOS: REPO })
    upstream.answerAll((request) => ({ ...getDefaultResponse(request), headersAfterMs: 5000 }))
    agents.behave(async (agent) => {
      await agent.sendRequest()
      return (await agent.sendRequest({ subagent: 'opus' }))?.status === 200 ? 0 : 1
    })
    const pendingSpawn = observeSpawn(world, invocationMode, options)
    await until(() => upstream.requests.length === 2, 20)
    const { leases, in_flight } = await gateway.getActiveRoutes()
    const { observed, result } = await pendingSpawn

    assert.deepEqual(observed.argv, ['claude', '--model', model, '-p', '--verbose'])
    assert.deepEqual(
      Object.fromEntries(Object.entries(observed.env).filter(([name]) => !MODEL_ENV_PATTERN.test(name))),
      before.env,
    )

    const { url, body } = getLastItem(listMintRequests(world))
    assert.deepEqual(
      [url, body.worker_role, body.issue_number],
      ['/control/v2/keys', invocationMode === 'director' ? null : 'implementer', 42],
    )
    assert.equal(body.request_face, invocationMode === 'one-shot' ? 'one-shot' : 'agentic')
    assert.doesNotMatch(Object.keys(body).join(), /account|binding|upstream|retry|supersede|fallback/)

    const [lease, row] = [getLastItem(leases), getLastItem(gateway.ledger())]
    const requestedModels = getLastItem(agents.launched).requests.map((request) => request.model)
    const models = [
      ...requestedModels,
      body.effective_model,
      lease.effective_model,
      result.route.model,
      row.model_requested,
    ]
    assert.deepEqual(new Set(models), new Set([model]))
    assert.deepEqual([lease.account_id, result.route.account, result.route.policyId], [account, account, 'rule'])
    assert.equal(result.receipt?.requests, 2)

    const [recentRoute] = (await gateway.control('GET', '/control/v2/routes/recent')).json.routes
    const decisionId = getLastItem(factory.shadow()).proposed.decision_id
    for (const view of [lease, getLastItem(in_flight), recentRoute, row]) {
      assert.equal(view.route_decision_id, decisionId)
      assert.match(view.mint_decision_id, /^gwd_/)
    }
    const record = await factory.host.run(({ disk }) => findShadowRecord(disk, DATA_ROOT, REPO, decisionId))
    assert.equal(record?.payload.spawn_id, lease.spawn_id)
  },
})
