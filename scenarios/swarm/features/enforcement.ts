import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { SpawnRefused } from '../../../src/factory/spawn/rejection.ts'
import { buildDefaultModelPolicy, buildGuardrail, HOST, SETTINGS_PATH } from '../../enforcement/_support.ts'
import { defineAction, defineFeature } from '../_feature.ts'
import { Register } from '../_register.ts'

const REPO = 'acme/fleet'
const MATCH = { repo_ids: [REPO] }
const FALLBACK_MODEL = 'claude-haiku-4-5'
const GUARDRAIL = buildGuardrail({ provider_lock: 'anthropic', forbid_direct_bypass: true }, MATCH, 'fleet-limits')
const SPAWN_OPTIONS = {
  default: { argv: ['claude'] },
  slug: { argv: ['claude'], repo: 'acme-fleet' },
  glm: { argv: ['claude', '--model', 'glm-5.3'] },
  failover: { argv: ['claude'], creditFailover: true },
  direct: { argv: ['aider'] },
}
type SpawnKind = keyof typeof SPAWN_OPTIONS
type Scope = typeof HOST | typeof REPO

/** Returns the model that the spawn must run on, or the reason for which it must be refused. */
function getExpectedResult(kind: SpawnKind, isEnforced: boolean, isGuarded: boolean, defaultModel: string | null) {
  const requestedModel = { glm: 'glm-5.3', failover: 'glm-5.2' }[kind as string]
  if (isEnforced && isGuarded && kind === 'direct') return 'direct-bypass-forbidden'
  if (isEnforced && isGuarded && requestedModel) return 'guardrail-violation'
  if (!isEnforced || kind === 'direct' || requestedModel || !defaultModel) return requestedModel ?? 'claude-opus-5-6'
  return isGuarded && defaultModel.startsWith('glm') ? FALLBACK_MODEL : defaultModel
}

const scope = fc.constantFrom<Scope>(HOST, REPO)

/** Operators save host policies and guardrails, and switch enforcement, while agents are spawned. */
export default defineFeature({
  name: 'enforcement',
  usesFactory: true,
  sometimes: ['a guardrail refused a spawn', 'a direct spawn was refused', 'a host policy routed a spawn'],
  actions: {
    saveGuardrail: defineAction(2, { scope, enabled: fc.constantFrom(true, true, false) }),
    moveGuardrail: defineAction(2, { scope }),
    saveDefaultModel: defineAction(2, { model: fc.constantFrom('glm-5.3', 'claude-sonnet-4-6') }),
    enforce: defineAction(3, { isEnforced: fc.constantFrom(true, true, true, false) }),
    switchOffOnFullDisk: defineAction(1, {}),
    spawn: defineAction(7, { spawnKind: fc.constantFrom(...(Object.keys(SPAWN_OPTIONS) as SpawnKind[])) }),
  },
  createDriver(swarm) {
    const { factory, agents, reached } = swarm.world
    const { repos } = JSON.parse(factory.host.files.read(SETTINGS_PATH) ?? '')
    factory.configure({ repos: { ...repos, [REPO]: {} } })
    const enforced = new Register(false)
    const guardrails = { [HOST]: new Register(false), [REPO]: new Register(false) }
    const defaultModel = new Register<string | null>(null)
    let spawnCount = 0

    async function savePolicy(workspace: Scope, policy: object): Promise<'acknowledged' | 'refused' | 'unknown'> {
      const query = workspace === HOST ? 'scope=host' : `repo=${REPO}`
      const current = await swarm.awaitResponse(factory.api(`/api/gateway/policies?${query}`))
      if (!current) return 'refused'
      const mutation = { kind: 'apply', policies: [policy], expected_revision: current.json.revision }
      const response = await swarm.awaitResponse(factory.mutate(mutation, workspace))
      if (!response) return 'unknown'
      if (response.json.code === 'stale-revision' || (swarm.mayFail && response.status === 409)) return 'refused'
      assert.equal(response.status, 200, response.text)
      return 'acknowledged'
    }

    const saveGuardrail = ({ scope, enabled }: { scope: Scope; enabled: boolean }) =>
      guardrails[scope].write(enabled, () => savePolicy(scope, { ...GUARDRAIL, enabled }))

    const setEnforced = ({ isEnforced }: { isEnforced: boolean }) =>
      enforced.write(isEnforced, () =>
        (isEnforced ? factory.enforce([REPO]) : factory.unenforce([REPO])).then(
          () => 'acknowledged',
          (error) => swarm.assertExpectedFailure(error) ?? 'unknown',
        ),
      )

    async function spawnAgent({ spawnKind }: { spawnKind: SpawnKind }) {
      const [getEnforced, getHostGuardrail, getOwnGuardrail] = [enforced, guardrails[HOST], guardrails[REPO]].map(
        (register) => register.beginRead(),
      )
      const getDefaultModels = defaultModel.beginRead()
      const env = { SPAWN: `enforcement-${spawnCount++}` }
      const outcome = await factory
        .spawn({ repo: REPO, env, ...SPAWN_OPTIONS[spawnKind] })
        .catch((error) => error as Error)
      const guardedStates = (getHostGuardrail?.() ?? []).flatMap((isHost) =>
        (getOwnGuardrail?.() ?? []).map((isOwn) => isHost || isOwn),
      )
      const allowedResults = (getEnforced?.() ?? []).flatMap((isEnforced) =>
        guardedStates.flatMap((isGuarded) =>
          getDefaultModels().map((model) => getExpectedResult(spawnKind, isEnforced, isGuarded, model)),
        ),
      )
      for (const { model } of agents.launched.find((agent) => agent.env.SPAWN === env.SPAWN)?.requests ?? [])
        assert(
          allowedResults.includes(model),
          `a ${spawnKind} spawn ran on ${model}; expected one of ${allowedResults}`,
        )
      if (outcome instanceof SpawnRefused && outcome.policyId && outcome.stage === 'route') {
        assert(
          allowedResults.includes(outcome.reason),
          `a ${spawnKind} spawn got ${outcome.reason}; expected one of ${allowedResults}`,
        )
        reached(spawnKind === 'direct' ? 'a direct spawn was refused' : 'a guardrail refused a spawn')
      } else if (outcome instanceof Error) swarm.assertExpectedFailure(outcome)
      else if (outcome.route.policyId) reached('a host policy routed a spawn')
    }

    return {
      async prepareInitialState() {
        // Baselines for the invariant that compares unenforced spawns.
        for (const spawnKind of ['default', 'glm'] as const) await spawnAgent({ spawnKind })
        await setEnforced({ isEnforced: true })
      },
      actions: {
        saveGuardrail,
        async moveGuardrail({ scope }) {
          await saveGuardrail({ scope, enabled: true })
          await saveGuardrail({ scope: scope === HOST ? REPO : HOST, enabled: false })
        },
        saveDefaultModel: ({ model }) =>
          defaultModel.write(model, () =>
            savePolicy(HOST, buildDefaultModelPolicy('fleet-default', MATCH, [model, FALLBACK_MODEL])),
          ),
        enforce: setEnforced,
        async switchOffOnFullDisk() {
          if (!swarm.mayFail) return
          const fault = factory.host.faults.fill(({ path }) => /hfroute\.json|enforcement-audit/.test(path))
          await setEnforced({ isEnforced: false }).finally(fault.stop)
        },
        spawn: spawnAgent,
      },
      async checkFinalState() {
        await saveGuardrail({ scope: HOST, enabled: true })
        for (const isEnforced of [true, false]) {
          await setEnforced({ isEnforced })
          await spawnAgent({ spawnKind: 'glm' })
        }
        assert.equal(agents.launched.at(-1)?.requests[0]?.model, 'glm-5.3')
        for (const path of ['policies/audit?scope=host', 'enforcement/audit'])
          assert.equal((await factory.api(`/api/gateway/${path}`)).json.verified, true, path)
      },
    }
  },
})
