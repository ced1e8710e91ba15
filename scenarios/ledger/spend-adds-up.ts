import assert from 'node:assert/strict'
import type { SpendResponse } from '../../src/protocol/spend.ts'
import { buildMessageBody, MODEL, OPERATOR_TOKEN, scenario } from '../../world/index.ts'
import { COST_USD } from '../proxy/_support.ts'

const UNPRICED_MODEL = 'claude-unheard-of'
const DAY_MS = 86_400_000

export default scenario({
  guarantee:
    'The spend report groups and filters every row, keeps estimates apart from exact costs, and includes new rows.',
  seeds: 3,
  stores: ['file', 'postgres'],
  async run({ gateway }) {
    const fetchSpend = async (query: string): Promise<SpendResponse> =>
      (await gateway.control('GET', `/control/v2/spend?${query}`)).json
    const fetchGroupSummaries = async (query: string) =>
      (await fetchSpend(query)).groups.map(({ key, requests, cost_usd }) => `${key} ${requests} ${cost_usd}`)
    await gateway.start({ GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN })
    const boundKey = await gateway.boundKey({ policy_id: 'pin', issue_number: 42, pr_number: 123, spawn_id: 'spawn-1' })
    await gateway.send(boundKey.token)
    assert.deepEqual(await fetchGroupSummaries('by=repo'), [`acme-project-x 1 ${COST_USD}`])
    await gateway.send(boundKey.token)
    await gateway.send(boundKey.token, { path: '/v1/messages/count_tokens' })
    await gateway.send(boundKey.token, { body: buildMessageBody(UNPRICED_MODEL) })
    gateway.host.jumpClock(DAY_MS)
    const unboundKey = await gateway.unboundKey({ repo_slug: 'Group/sub/web', principal_id: 'Reviewer' })
    await gateway.send(unboundKey.token, { body: buildMessageBody(UNPRICED_MODEL) })

    const budget = { limit_usd: 100, match: { repo_ids: ['acme/*'] }, per: 'pr' }
    await gateway.send(OPERATOR_TOKEN, { method: 'PUT', path: '/control/v3/budgets/acme', body: budget })

    // The fallback rate makes the one estimated request costlier than the other four together.
    const [firstDay, secondDay] = new Set(gateway.ledger().map(({ timestamp }) => timestamp.slice(0, 10)))
    const cost = COST_USD * 2
    const boundRows = `acme-project-x 4 ${cost}`
    const expectedGroups = {
      'by=repo': ['group/sub/web 1 0', boundRows],
      'by=role': ['reviewer 1 0', `implementer 4 ${cost}`],
      'by=model': [`${UNPRICED_MODEL} 1 0`, `${MODEL} 3 ${cost}`, 'null 1 0'],
      'by=policy': ['null 1 0', `pin 4 ${cost}`],
      'by=account': [`legacy-anthropic 5 ${cost}`],
      'by=issue': ['null 1 0', `acme-project-x#42 4 ${cost}`],
      'by=pr': ['null 1 0', `acme-project-x#123 4 ${cost}`],
      'by=spawn&pr=123': [`spawn-1 4 ${cost}`],
      'by=day': [`${firstDay} 4 ${cost}`, `${secondDay} 1 0`],
      [`since=${secondDay}`]: ['group/sub/web 1 0'],
      [`until=${secondDay}`]: [boundRows],
      'repo=Acme/Project-X': [boundRows],
      'repo=git@github.com:acme/project-x.git': [boundRows],
      'repo=group/sub/web': ['group/sub/web 1 0'],
      'issue=42&role=Implementer&account=legacy-anthropic': [boundRows],
      'pr=23': [],
      'budget=acme': [boundRows],
      'budget=acme&budget_key=acme-project-x%23123': [boundRows],
      'budget=acme&budget_key=acme-project-x%23none': [],
      'account=legacy-zai-harness': [],
    }
    for (const [query, groups] of Object.entries(expectedGroups))
      assert.deepEqual(await fetchGroupSummaries(query), groups, query)

    const { total, series } = await fetchSpend('split=role')
    assert.deepEqual([total.requests, total.refused, total.unpriced, total.output_tokens], [5, 1, 1, 3 * 340])
    assert(total.estimated_cost_usd > 0)
    assert.equal(total.total_cost_usd.toFixed(10), (cost + total.estimated_cost_usd).toFixed(10))
    assert.deepEqual(
      series.map(({ day, key }) => `${day} ${key}`),
      [`${firstDay} implementer`, `${secondDay} reviewer`],
    )
    const { groups, series: topSeries, rest } = await fetchSpend('by=model&split=role&top=1')
    assert.deepEqual([groups.length, topSeries.map(({ key }) => key)], [1, ['reviewer']])
    assert.deepEqual([rest?.group_count, rest?.total.requests, rest?.total.cost_usd], [2, 4, cost])
    assert.deepEqual(
      rest?.series.map(({ day, requests }) => [day, requests]),
      [[firstDay, 4]],
    )
    for (const query of ['top=0', 'since=2026-02-30', 'pr=twelve', 'by=key'])
      assert.equal((await gateway.control('GET', `/control/v2/spend?${query}`)).status, 422, query)
  },
})
