import assert from 'node:assert/strict'
import type { RunOptions } from '../../src/factory/spawn/spawner.ts'
import { buildPinPolicy, REPO, scenario, UPSTREAM_URLS } from '../../world/index.ts'
import { listMintRequests, observeSpawn } from '../spawn/_support.ts'

const ZAI_ENV = { ZAI_API_KEY: 'local-key', HYDRAFLOW_ZAI_HARNESS_BASE_URL: UPSTREAM_URLS['zai-harness'] }
const CANARY_ENV_NAMES = [
  'HYDRAFLOW_GATEWAY_ENFORCEMENT_CANARY_REPO',
  'GATEWAY_ENFORCEMENT_CANARY_REPO',
  'gateway_enforcement_canary_repo',
]

const CASES: Record<
  string,
  { canarySetting?: string; ratchet?: false; oneShot?: true; options?: Partial<RunOptions> }
> = {
  'no gateway traffic': { ratchet: false },
  'another tool': { options: { argv: ['codex', 'exec'] } },
  'behind a wrapper': { options: { argv: ['nice', 'claude'] } },
  'direct to z.ai': { options: { provider: 'zai', argv: ['claude', '--model', 'glm-5'], env: ZAI_ENV } },
  'a one-shot on its own backend': { oneShot: true, options: { provider: 'openrouter', argv: ['ask'] } },
  'known by its slug': { options: { repo: 'acme-project-x' } },
  'a slug in the dial': { canarySetting: 'acme-project-x' },
  'a list in the dial': { canarySetting: `${REPO},acme/other` },
  'a wildcard in the dial': { canarySetting: 'acme/*' },
  'a share in the dial': { canarySetting: `${REPO}:100%` },
  'the dial in the environment': { canarySetting: '' },
}

export default scenario({
  guarantee:
    'Policy is enforced only for gateway spawns of the one repository that the canary setting names as owner/repo.',
  adr: ['0141 D1', '0141 D5', '0141 NG'],
  proves: [
    'never-promotes-to-gateway',
    'no-gateway-traffic-no-effect',
    'forbid-bypass-is-inert',
    'legacy-dials-still-decide',
    'slug-identity-never-covered',
    'slug-dial-arms-nothing',
    'one-repo-no-percentage',
    'env-cannot-arm',
  ],
  seeds: 1,
  async run(world) {
    const { factory, choose } = world
    const {
      canarySetting = REPO,
      ratchet = true,
      oneShot,
      options,
    } = CASES[choose.each('case', Object.keys(CASES))] ?? {}
    const captureSpawn = () => observeSpawn(world, oneShot ? 'one-shot' : 'agentic', options)
    factory.env = { ...factory.env, ...Object.fromEntries(CANARY_ENV_NAMES.map((name) => [name, REPO])) }
    factory.configure({ gateway_fleet_ratchet_enabled: ratchet })
    const before = await captureSpawn()

    const policy = buildPinPolicy('to-zai', 'glm-5.3')
    const forbidBypassPolicy = { ...policy, action: { ...policy.action, forbid_direct_bypass: true } }
    await factory.save(forbidBypassPolicy)
    factory.configure({ gateway_enforcement_canary_repo: canarySetting })
    const after = await captureSpawn()

    assert.deepEqual(after.observed, before.observed)
    assert.equal(after.result.route.enforced, false)
    const isDirect = after.result.route.transport !== 'gateway'
    assert.equal(after.observed.wire.from, isDirect ? 'factory' : 'gateway')
    assert.deepEqual(
      listMintRequests(world).map(({ url }) => url),
      isDirect ? [] : ['/control/v1/keys', '/control/v1/keys'],
    )
    assert.equal(
      after.result.warnings.length,
      (isDirect && options?.argv?.[0] !== 'nice') || canarySetting === '' ? 0 : 1,
      'unexpected number of warnings about an unenforced spawn',
    )
  },
})
