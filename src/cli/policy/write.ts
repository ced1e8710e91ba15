import type { ErrorResponse } from '../../factory/api/wire.ts'
import { getEnforcementMode } from '../../factory/enforcement/mode.ts'
import { computeEditEffect } from '../../factory/operations/edit-effect.ts'
import type { RoutingPolicy } from '../../factory/policy/schema.ts'
import type { MutationError } from '../../factory/workspace/mutation-error.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { type Lines, printJson, printToStderr, printToStdout } from '../output.ts'
import { requireConfirmation } from './confirm.ts'
import { describeChanges, describeEditRoutes } from './describe.ts'
import { connectToFactory, encodeMutation } from './factory-client.ts'
import { reportMutationError, type SourceLocator } from './mutation-errors.ts'
import {
  createPolicyNotFoundError,
  describeEnforcedCount,
  openTarget,
  type PolicyFlags,
  type Target,
} from './target.ts'

export interface WriteFlags extends PolicyFlags {
  dryRun?: boolean
  yes?: boolean
  expectRevision?: number
  factoryUrl?: string
}

export type Edit =
  | { kind: 'create' | 'update'; policy: RoutingPolicy }
  | { kind: 'apply'; policies: RoutingPolicy[] }
  | { kind: 'disable'; policy_id: string }
  | { kind: 'rollback'; target_revision: number }

export interface Proposal {
  edit: Edit
  /** The revision that `edit` was computed against. */
  baseRevision: number
  getSourceLocation?: SourceLocator
  /** Maps a mutation error to a command-specific one. Returns null if it only means that there is nothing to change. */
  mapError?(refusal: MutationError): MutationError | null
}

export async function disablePolicy(policy_id: string, flags: WriteFlags): Promise<void> {
  const target = await openTarget(flags)
  const { set } = await target.workspace.read()
  await submitEdit(target, flags, {
    edit: { kind: 'disable', policy_id },
    baseRevision: set.revision,
    mapError: (mutationError) =>
      mutationError.code === 'policy-not-found' ? createPolicyNotFoundError(policy_id, set.policies) : mutationError,
  })
}

export async function rollBackPolicies(target_revision: number, flags: WriteFlags): Promise<void> {
  const target = await openTarget(flags)
  const { set } = await target.workspace.read()
  await submitEdit(target, flags, { edit: { kind: 'rollback', target_revision }, baseRevision: set.revision })
}

/**
 * Previews `proposal.edit` against the data root, prints the preview, and sends the edit to the factory without
 * retrying.
 */
export async function submitEdit(target: Target, flags: WriteFlags, proposal: Proposal): Promise<void> {
  const { edit, baseRevision, mapError = (mutationError) => mutationError } = proposal
  const { settings, ports, readSnapshot } = target
  const { repo } = target.workspace
  const expected_revision = flags.expectRevision ?? baseRevision
  const printUnlessJson = (...lines: Lines) => (flags.json ? undefined : printToStdout(...lines))
  const throwMutationError = (mutationError: ErrorResponse): never => {
    if (flags.json) printJson({ repo, saved: false, ...mutationError })
    throw reportMutationError(mutationError, proposal.getSourceLocation)
  }

  const request = { ...edit, expected_revision }
  const preview = await target.workspace.preview(request)
  const mutationError = preview.refusal && mapError(preview.refusal)
  if (mutationError) throwMutationError(mutationError)
  const effect = redactValue(
    await computeEditEffect({ settings, env: process.env, clock: ports.clock, readSnapshot }, target.repo, preview),
  )
  if (preview.changes.length === 0) {
    if (flags.json) printJson({ repo, saved: false, revision: baseRevision, ...effect })
    return printUnlessJson(`Nothing to change: ${repo} stays at revision ${baseRevision}.`)
  }
  const body = encodeMutation(request)

  printUnlessJson(
    `${repo}, revision ${baseRevision} → ${preview.after.revision}`,
    '',
    describeChanges(effect.changes),
    '',
    describeEditRoutes(effect),
    '',
  )
  for (const { policy_id, detail } of effect.warnings) printToStderr(`warning: ${policy_id} ${detail}`)
  if (flags.dryRun) {
    if (flags.json) printJson({ repo, saved: false, revision: baseRevision, ...effect })
    return printUnlessJson('This was a dry run, so nothing was saved.')
  }

  if (!flags.yes) {
    // Check the factory before prompting, and again afterwards, because the prompt can stay open for hours.
    await connectToFactory(target, flags.factoryUrl)
    await requireConfirmation(`Save revision ${preview.after.revision}?`, flags)
  }
  const sendMutation = await connectToFactory(target, flags.factoryUrl)
  const response = await sendMutation(body)
  if ('code' in response) return throwMutationError(response)
  if (flags.json) printJson({ repo, saved: true, ...response, ...effect })
  const repoFlag = Object.keys(settings.repos).length > 1 ? ` --repo ${repo}` : ''
  printUnlessJson(
    `Saved revision ${response.revision} as ${response.actor}. To undo: hfroute policy rollback ${response.prior_revision}${target.repo ? repoFlag : ' --host'}`,
    describeEnforcement(target),
  )
}

function describeEnforcement({ settings, repo }: Target): string {
  if (!repo)
    return `It takes effect from the next spawn wherever policy is enforced: ${describeEnforcedCount(settings)}.`
  return {
    off: `It is not enforced until you run: hfroute canary arm ${repo.name}`,
    canary: 'The canary is armed, so it is enforced from the next spawn.',
    enforced: `${repo.name} is enforced, so it takes effect from the next spawn.`,
  }[getEnforcementMode(settings, repo.name)]
}
