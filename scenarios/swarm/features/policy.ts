import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import { SpawnRefused } from '../../../src/factory/spawn/rejection.ts'
import { buildPinPolicy, CONTROL_TOKEN, OPERATOR_TOKEN, REPO } from '../../../world/index.ts'
import { defineAction, defineFeature, indexArbitrary } from '../_feature.ts'
import { Register } from '../_register.ts'
import { pickItem } from '../_swarm.ts'
import { PolicyEditor, type Writer } from './_policy-editor.ts'
import {
  arePinnedModelsEqual,
  getExpectedModel,
  MODELS,
  type Model,
  ROLES,
  type Role,
  toPinnedModels,
} from './_policy-model.ts'

const role = fc.constantFrom(...ROLES)
const survivingWriter = fc.constantFrom('api', 'process')
const writer: fc.Arbitrary<Writer> = fc.oneof(survivingWriter, survivingWriter, fc.integer({ min: 3, max: 15 }))

/** Operators edit policies and arm the canary while agents are spawned. */
export default defineFeature({
  name: 'policy',
  usesFactory: true,
  sometimes: [
    'an operator lost a race',
    'policy routed a spawn',
    'policy refused a spawn',
    'a second process recovered a transaction',
  ],
  actions: {
    pin: defineAction(5, { role, model: fc.constantFrom(...MODELS), writer }),
    disable: defineAction(1, { role, writer }),
    rollback: defineAction(1, { index: indexArbitrary, writer }),
    recover: defineAction(1, {}),
    readRevision: defineAction(1, { index: indexArbitrary }),
    repair: defineAction(1, {}),
    preview: defineAction(1, { role, model: fc.constantFrom(...MODELS) }),
    writeWithoutToken: defineAction(1, {
      token: fc.constantFrom('', 'control', 'prefix'),
      target: fc.constantFrom('policy', 'canary'),
    }),
    canary: defineAction(3, { armed: fc.constantFrom(true, true, false), writer: survivingWriter }),
    spawn: defineAction(4, { role, requestedModel: fc.constantFrom(null, null, ...MODELS) }),
  },
  createDriver(swarm) {
    const { factory, agents, reached } = swarm.world
    const editor = new PolicyEditor(swarm)
    const canaryArmed = new Register(false)
    let spawnCount = 0

    const pinModel = ({ role, model, writer }: { role: Role; model: Model; writer: Writer }) =>
      editor.editPolicies(writer, (current, { policies }) => [
        {
          kind: policies.some(({ id }) => id === role) ? 'update' : 'create',
          policy: buildPinPolicy(role, model, { roles: [role] }),
        },
        { ...current, [role]: model },
      ])

    const putCanary = (armed: boolean, token = OPERATOR_TOKEN) =>
      factory.api('/api/gateway/canary', {
        method: 'PUT',
        body: { repo: armed ? REPO : '' },
        headers: { authorization: `Bearer ${token}` },
      })

    const setCanaryArmed = ({ armed, writer }: { armed: boolean; writer: Writer }) =>
      canaryArmed.write(armed, async () => {
        if (writer === 'process')
          return (armed ? factory.arm() : factory.disarm()).then(
            () => 'acknowledged',
            (error) => swarm.assertExpectedFailure(error) ?? 'unknown',
          )
        const response = await swarm.awaitResponse(putCanary(armed))
        assert(response?.status === 200 || swarm.mayFail, response?.text)
        return response?.status === 200 ? 'acknowledged' : 'unknown'
      })

    async function spawnAgent({ role, requestedModel }: { role: Role; requestedModel: Model | null }) {
      const [getCanaryStates, getPinnedModels] = [canaryArmed.beginRead(), editor.pinnedModels.beginRead()]
      const marker = { SPAWN: `policy-${spawnCount++}` }
      const argv = requestedModel ? ['claude', '--model', requestedModel] : ['claude']
      const outcome = await factory.spawn({ repo: REPO, role, argv, env: marker }).catch((error) => error as Error)
      const allowedModels = getCanaryStates().flatMap((isArmed) =>
        getPinnedModels().map((pinnedModels) => getExpectedModel(isArmed, pinnedModels, role, requestedModel)),
      )
      const agent = agents.launched.find(({ env }) => env.SPAWN === marker.SPAWN)
      for (const { model } of agent?.requests ?? [])
        assert(allowedModels.includes(model), `${role} ran on ${model}, not on ${allowedModels}`)

      if (outcome instanceof SpawnRefused) assert(!agent, 'a refused spawn launched an agent')
      if (outcome instanceof SpawnRefused && outcome.policyId && outcome.stage === 'route') {
        assert(allowedModels.includes('refused'), `${role} was refused, but should run on ${allowedModels}`)
        reached('policy refused a spawn')
      } else if (outcome instanceof Error) swarm.assertExpectedFailure(outcome)
      else {
        assert(outcome.exitCode === 0 || swarm.mayFail, 'an agent failed while no fault was enabled')
        if (outcome.route.policyId && outcome.exitCode === 0) reached('policy routed a spawn')
      }
    }

    async function checkRevision([revision, expected]: [number, object]): Promise<void> {
      const result = await editor.withWorkspace(async (workspace) => [await workspace.getPolicySetAtRevision(revision)])
      if (!result || revision === 0) return
      const policies = result[0]?.policies
      assert(policies && arePinnedModelsEqual(toPinnedModels(policies), expected), `revision ${revision} has changed`)
    }

    return {
      actions: {
        pin: pinModel,
        disable: ({ role, writer }) =>
          editor.editPolicies(writer, (current) =>
            current[role]
              ? [
                  { kind: 'disable', policy_id: role },
                  { ...current, [role]: undefined },
                ]
              : null,
          ),
        rollback: ({ index, writer }) =>
          editor.editPolicies(writer, (_, { revision }) => {
            const target = pickItem(
              [...editor.history].filter(([known]) => known < revision),
              index,
            )
            return target ? [{ kind: 'rollback', target_revision: target[0] }, target[1]] : null
          }),
        async recover() {
          const outcome = await editor.withWorkspace((workspace) => workspace.recover())
          if (outcome && outcome !== 'clean') reached('a second process recovered a transaction')
        },
        // No fault damages a workspace, so a repair must find nothing beyond an open transaction.
        async repair() {
          const report = await editor.withWorkspace((workspace) => workspace.repair({ actor: 'alice' }))
          assert.deepEqual(report?.problems ?? [], [])
        },
        async preview({ role, model }) {
          const body = {
            kind: 'create',
            expected_revision: 0,
            policy: buildPinPolicy('draft', model, { roles: [role] }),
          }
          await swarm.awaitResponse(factory.api(`/api/gateway/policies/preview?repo=${REPO}`, { body }))
        },
        async writeWithoutToken({ token, target }) {
          const wrongToken = { '': '', control: CONTROL_TOKEN, prefix: OPERATOR_TOKEN.slice(0, -1) }[token]
          const body = { kind: 'rollback', expected_revision: 0, target_revision: 0 }
          const headers = { authorization: `Bearer ${wrongToken}` }
          const response = await swarm.awaitResponse(
            target === 'canary'
              ? putCanary(true, wrongToken)
              : factory.api(`/api/gateway/policies/mutations?repo=${REPO}`, { body, headers }),
          )
          assert(!response || [401, 403].includes(response.status), `a write without the token got ${response?.status}`)
        },
        readRevision: ({ index }) => checkRevision(pickItem([...editor.history], index) ?? [0, {}]),
        canary: setCanaryArmed,
        spawn: spawnAgent,
      },
      async checkFinalState() {
        await pinModel({ role: 'planner', model: 'glm-5.3', writer: 'api' })
        await setCanaryArmed({ armed: true, writer: 'process' })
        await spawnAgent({ role: 'planner', requestedModel: null })
        assert.equal(agents.launched.at(-1)?.requests[0]?.model, 'glm-5.3')
        assert.equal((await factory.api(`/api/gateway/policies/audit?repo=${REPO}`)).json.verified, true)
        await editor.withWorkspace(async (workspace) => {
          for (const [revision, expected] of [...editor.history].slice(1)) {
            const { policies = [] } = (await workspace.getPolicySetAtRevision(revision)) ?? {}
            assert(
              arePinnedModelsEqual(toPinnedModels(policies), expected),
              `acknowledged revision ${revision} is lost`,
            )
          }
        })
      },
    }
  },
})
