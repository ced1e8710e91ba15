import assert from 'node:assert/strict'
import type { PolicySet } from '../../../src/factory/policy/schema.ts'
import { mutationSchema } from '../../../src/factory/workspace/mutation.ts'
import { isMutationError } from '../../../src/factory/workspace/mutation-error.ts'
import { openWorkspace, type Workspace } from '../../../src/factory/workspace/workspace.ts'
import { DATA_ROOT, REPO } from '../../../world/index.ts'
import { Register } from '../_register.ts'
import type { Swarm } from '../_swarm.ts'
import { arePinnedModelsEqual, type PinnedModels, toPinnedModels } from './_policy-model.ts'

/**
 * `api` is the factory server, and `process` a separate process on its host, as `hfroute policy` is. A number is such a
 * process that is killed after that many disk changes, while the others keep running.
 */
export type Writer = 'api' | 'process' | number

type SavedSet = Pick<PolicySet, 'revision' | 'policies'>
type Edit = [mutation: object, expected: PinnedModels]

/** Edits the policies of `REPO`, and checks every read and write against a register. */
export class PolicyEditor {
  readonly pinnedModels = new Register<PinnedModels>({})
  /** The acknowledged revisions. */
  readonly history = new Map<number, PinnedModels>([[0, {}]])
  readonly #swarm: Swarm

  constructor(swarm: Swarm) {
    this.#swarm = swarm
  }

  /** Returns the result of `action` in a new process, or null if a fault or `maxChangeCount` ended it. */
  withWorkspace<Result>(
    action: (workspace: Workspace) => Promise<Result>,
    maxChangeCount = Infinity,
  ): Promise<Result | null> {
    const { host } = this.#swarm.world.factory
    let changeCount = 0
    const result = host.run((ports, process) => {
      const countChange = (writer: unknown) => writer === process && ++changeCount === maxChangeCount && process.kill()
      host.context.on('disk-change', countChange)
      process.onExit(() => host.context.off('disk-change', countChange))
      return action(openWorkspace({ ports, dataRoot: DATA_ROOT, repo: REPO }))
    })
    return result.catch((error: unknown) =>
      changeCount === maxChangeCount ? null : this.#swarm.assertExpectedFailure(error),
    )
  }

  /** Reads the policies, then saves the edit that `buildEdit` returns at that revision. */
  async editPolicies(writer: Writer, buildEdit: (current: PinnedModels, set: SavedSet) => Edit | null): Promise<void> {
    const swarm = this.#swarm
    const getPossibleValues = this.pinnedModels.beginRead()
    const response = await swarm.awaitResponse(swarm.world.factory.api(`/api/gateway/policies?repo=${REPO}`))
    if (!response || (swarm.mayFail && response.json.state === 'corrupt')) return
    const { revision, policies } = response.json
    const current = toPinnedModels(policies)
    assert(
      getPossibleValues().some((pinnedModels) => arePinnedModelsEqual(pinnedModels, current)),
      `revision ${revision} has policies that match no possible latest write`,
    )

    const [mutation, expected] = buildEdit(current, response.json) ?? []
    if (!expected) return
    await this.pinnedModels.write(expected, async () => {
      const result = await this.#saveMutation(writer, { ...mutation, expected_revision: revision })
      if (!result) return 'unknown'
      if (result === 'stale-revision') swarm.world.reached('an operator lost a race')
      else if (typeof result === 'string') assert(swarm.mayFail, `a valid mutation was refused with ${result}`)
      if (typeof result === 'string') return 'refused'
      assert(arePinnedModelsEqual(toPinnedModels(result.policies), expected), 'the saved policies differ from the edit')
      assert.equal(result.revision, revision + 1)
      assert(!this.history.has(result.revision), `revision ${result.revision} was acknowledged twice`)
      this.history.set(result.revision, expected)
      return 'acknowledged'
    })
  }

  /** Returns the saved set, the code of a refusal, or null if the outcome is unknown. */
  async #saveMutation(writer: Writer, mutation: object): Promise<SavedSet | string | null> {
    const swarm = this.#swarm
    if (writer === 'api') {
      const response = await swarm.awaitResponse(swarm.world.factory.mutate(mutation))
      if (response) assert([200, 409].includes(response.status), response.text)
      return response && (response.json.code ?? response.json)
    }
    const result = await this.withWorkspace(
      (workspace) => workspace.apply(mutationSchema.parse(mutation), 'alice'),
      writer === 'process' ? Infinity : writer,
    )
    if (!result || !isMutationError(result)) return result?.set ?? null
    return result.code === 'storage-unavailable' && swarm.mayFail ? null : result.code
  }
}
