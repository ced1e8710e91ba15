import { readdirSync, readFileSync } from 'node:fs'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { ACCOUNTS, anySet, buildPolicySet, buildSpawnContext, REPO } from '../../../fixtures/policies.ts'
import { escapeControlCharacters } from '../../protocol/text.ts'
import { isEditable } from '../workspace/plan.ts'
import { formatPolicy, parsePolicyFile } from './file.ts'
import { explain } from './resolve.ts'
import { validatePolicies } from './validate.ts'
import { getPolicyWarnings } from './warnings.ts'

const parsePolicies = (text) => parsePolicyFile('p.yaml', text).map(({ policy }) => policy)
const VALID_YAML = `id: a
match:
  repo_ids: [acme/project-x]
  roles: [planner]
action:
  allowed_patterns:
    - glm-*
`
const POLICY_INPUT = {
  id: 'a',
  match: { repo_ids: [REPO], roles: ['planner'] },
  action: { allowed_patterns: ['glm-*'] },
}

test.each([
  ['clean YAML', VALID_YAML],
  ['a byte order mark and CRLF', `\ufeff${VALID_YAML.replaceAll('\n', '\r\n')}`],
  ['comments', `# [draft]\n${VALID_YAML.replaceAll('\n', ' # note\n')}`],
  ['capitals', VALID_YAML.replace('acme/project-x', 'Acme/Project-X').replace('planner', 'Planner')],
  ['empty sections', `---\n${VALID_YAML}---\n`],
  ['JSON', JSON.stringify(POLICY_INPUT)],
  ['JSON with tabs and comments', `\ufeff// note\r\n${JSON.stringify([POLICY_INPUT], null, '\t')} /* end */`],
  ['a list under policies', `policies:\n  - ${JSON.stringify(POLICY_INPUT)}`],
])('a file with %s gives the same policy', (_, text) => {
  expect(parsePolicies(text)).toEqual(buildPolicySet([POLICY_INPUT]).policies)
})

test('policies that share an anchor share nothing once read', () => {
  const [a, b] = parsePolicies('- &base {id: a, match: {repo_ids: [A/B]}}\n- {<<: *base, id: b}')

  expect(b).toEqual({ ...a, id: 'b' })
  expect(b.match).not.toBe(a.match)
})

test.each([
  [VALID_YAML.replace('roles', 'role'), 'p.yaml:4: match.role is not a known key', 'did you mean roles?'],
  [VALID_YAML.replace('planner', 'planer'), 'p.yaml:4: match.roles[0] cannot be "planer"', 'did you mean planner?'],
  [VALID_YAML.replace('  roles', 'roles'), 'p.yaml:4: roles is not a known key', 'move it under match'],
  [VALID_YAML.replace('[planner]', ''), 'p.yaml:4: match.roles has no value', 'fill it in'],
  [VALID_YAML.replace('[planner]', 'planner'), 'p.yaml:4: match.roles must be a list', 'square brackets'],
  [VALID_YAML.replace('glm-*', '*opus*'), 'p.yaml:7: *opus* is read as an alias', 'in quotes'],
  [VALID_YAML.replace('  roles', '\troles'), 'p.yaml:4: Tabs', 'spaces'],
  [`${VALID_YAML}priority: 1.5`, 'p.yaml:8: priority must be an integer', 'digits'],
  [VALID_YAML + VALID_YAML, 'p.yaml:8: id is given twice', '---'],
  [`${VALID_YAML}---\n${VALID_YAML}`, 'p.yaml:9: id is also the id at p.yaml:1', 'rename'],
  ['[\n{"id": "a"},\n{"id": "b",\n "enable": false}]', 'p.yaml:4: enable is not a known key', 'did you mean enabled?'],
  [
    `${VALID_YAML}  requirement_map:\n    - efective_model: x`,
    'p.yaml:9: action.requirement_map[0].efective',
    'effective_model?',
  ],
  ['policies: []\nmatch: {}', 'p.yaml:2: match is not a known key', 'policies'],
  ['just words', 'p.yaml:1: the content must be an object', 'keys and values'],
  ['# nothing yet', 'p.yaml holds no policy', '--help'],
])('invalid file %# is rejected with its line, its field and a hint', (text, cause, hint) => {
  expect(() => parsePolicies(text)).toThrow(
    expect.objectContaining({ message: expect.stringContaining(cause), hint: expect.stringContaining(hint) }),
  )
})

test('exponential alias expansion and excessive nesting are rejected', () => {
  const levels = Array.from(
    { length: 12 },
    (_, index) => `l${index + 1}: &l${index + 1} [${Array(9).fill(`*l${index}`)}]`,
  )

  expect(() => parsePolicies(`l0: &l0 x\n${levels.join('\n')}`)).toThrow(/^p\.yaml:1: Excessive alias/)
  expect(() => parsePolicies(`id: ${'['.repeat(20_000)}`)).toThrow(/^p\.yaml:1: /)
})

test('a formatted policy round-trips, even with control characters escaped', async () => {
  const edgeCaseString = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string(),
    fc.constantFrom(
      'null',
      '1e3',
      'no',
      '*a',
      '<<',
      '- a',
      'a: b',
      'a #b',
      '---',
      '\ud83d',
      '\u202e',
      'a\n\nb ',
      '\x85',
    ),
  )
  const property = fc.property(anySet, fc.array(edgeCaseString), ({ policies: [policy] }, principal_ids) => {
    fc.pre(policy !== undefined)
    policy.match.principal_ids = principal_ids
    const printed = Buffer.from(formatPolicy(policy).split('\n').map(escapeControlCharacters).join('\n')).toString()
    expect(parsePolicies(printed)).toEqual([policy])
  })
  await fc.assert(property, { seed: 140, numRuns: 200 })
})

describe('the examples', () => {
  const directory = new URL('../../../docs/examples/', import.meta.url)
  const readExample = (name) => parsePolicies(readFileSync(new URL(name, directory), 'utf8'))

  test('can be saved, all together, with no warning', () => {
    const policies = readdirSync(directory).flatMap((name) => (name.endsWith('.yaml') ? readExample(name) : []))

    expect(policies.filter((policy) => isEditable(policy, REPO))).toHaveLength(4)
    expect([
      ...validatePolicies(policies),
      ...getPolicyWarnings(policies, { repo: 'acme/project-x', repoClass: 'client', accounts: ACCOUNTS }),
    ]).toEqual([])
  })

  test.each([
    ['cheap-planners', 'planner', 'capability:balanced', 'glm-5.3'],
    ['cheap-planners', 'planner', 'literal_family:claude-opus', 'no-legacy-route'],
    ['anthropic-only', 'debugger', 'capability:balanced', 'claude-sonnet-5-6'],
    ['anthropic-only', 'debugger', 'concrete_model:glm-5.2', 'no-eligible-account'],
    ['opus-for-reviews', 'reviewer', 'capability:balanced', 'claude-opus-5-6'],
    ['opus-for-reviews', 'planner', 'literal_family:claude-opus', 'model-not-allowed'],
    ['opus-for-reviews', 'planner', 'concrete_model:haiku', 'haiku'],
  ])('%s resolves a %s that requests %s to %s', (name, principal, requirement, expected) => {
    const decision = explain(buildSpawnContext(requirement, { principal }), buildPolicySet(readExample(`${name}.yaml`)))

    expect(decision.effective_model ?? decision.reason).toBe(expected)
  })
})
