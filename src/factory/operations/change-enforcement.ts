import { isDeepStrictEqual } from 'node:util'
import { readTextFile } from '../../io/document/read.ts'
import { catchNotFound } from '../../io/files.ts'
import { formatIsoTime } from '../../io/time.ts'
import { Failure } from '../../protocol/failure.ts'
import { redactValue } from '../../protocol/secrets.ts'
import { type EnforcementAuditPayload, getEnforcementAuditPath } from '../enforcement/audit.ts'
import type { EnforcementSettings } from '../enforcement/mode.ts'
import {
  applyEnforcementChange,
  isSwitchingOff,
  parseRepositoryNames,
  parseSwitches,
  writeSwitches,
} from '../enforcement/switches.ts'
import { type EditPorts, withEditLock } from '../settings/edit.ts'
import { getSettingsPath, parseSettings, throwSettingsNotFound } from '../settings/file.ts'
import { appendChainRecord } from '../workspace/chain-append.ts'
import { HOST_WORKSPACE } from '../workspace/paths.ts'
import { createSnapshotSource } from '../workspace/policy-view.ts'

type CitedRevisions = Readonly<Record<string, number | undefined>>

export interface EnforcementRequest extends Pick<EnforcementAuditPayload, 'actor' | 'source' | 'change'> {
  /** The revisions that the operator reviewed, keyed by canonical name or `HOST_WORKSPACE`. Ignored when switching off. */
  expectedRevisions?: CitedRevisions
}

/** `before` and `after` are redacted. */
export interface EnforcementResult extends Pick<EnforcementAuditPayload, 'before' | 'after'> {
  /** Why the change has no audit record. Only switching off can succeed without one. */
  auditProblem: string | null
}

/** A request to switch enforcement on was refused, and nothing was changed. */
export class EnforcementRefused extends Failure {
  readonly code: 'stale-revision' | 'storage-unavailable'
  readonly actualRevision: number | null

  constructor(code: EnforcementRefused['code'], cause: string, hint: string, actualRevision: number | null = null) {
    super('refused', `nothing was changed: ${cause}`, hint)
    this.code = code
    this.actualRevision = actualRevision
  }
}

/**
 * Changes the canary or `gateway_enforced_repos`, durably, with an audit record. Switching off needs neither valid
 * settings, free disk space nor a writable audit log.
 */
export async function changeEnforcement(
  { ports, dataRoot }: { ports: EditPorts; dataRoot: string },
  { change, actor, source, expectedRevisions = {} }: EnforcementRequest,
): Promise<EnforcementResult> {
  const settingsPath = getSettingsPath(dataRoot)
  if (!(await catchNotFound(ports.disk.stat(settingsPath)))) throwSettingsNotFound(settingsPath)
  const applyChange = async (path: string): Promise<EnforcementResult> => {
    const text = (await readTextFile(ports.disk, path)) ?? throwSettingsNotFound(path)
    const before = parseSwitches(path, text)
    const values = applyEnforcementChange(before, change, () => parseRepositoryNames(path, text))
    const after = { ...before, ...values }
    const appendAuditRecord = async (outcome: EnforcementAuditPayload['outcome'], resulting: EnforcementSettings) => {
      if (isDeepStrictEqual(before, after)) return null
      const recorded_at = formatIsoTime(ports.clock.nowMs())
      const payload: EnforcementAuditPayload = {
        record_kind: 'enforcement-change',
        recorded_at,
        actor,
        source,
        change,
        outcome,
        before,
        after: resulting,
      }
      return appendChainRecord(ports, getEnforcementAuditPath(dataRoot), payload)
    }

    if (isSwitchingOff(change)) {
      await writeSwitches(ports.disk, path, text, values, true)
      return redactValue({ before, after, auditProblem: await appendAuditRecord('committed', after) })
    }
    parseSettings(path, text)
    await assertRevisionsCurrent(ports, dataRoot, expectedRevisions)
    const auditProblem = await appendAuditRecord('committed', after)
    if (auditProblem)
      throw new EnforcementRefused(
        'storage-unavailable',
        `the audit record cannot be written (${auditProblem})`,
        'check the data root for free space and permissions',
      )
    try {
      await writeSwitches(ports.disk, path, text, values, false)
    } catch (error) {
      if ((await readTextFile(ports.disk, path).catch(() => null)) === text) await appendAuditRecord('failed', before)
      throw error
    }
    return redactValue({ before, after, auditProblem })
  }
  return withEditLock(ports, settingsPath, applyChange, isSwitchingOff(change))
}

async function assertRevisionsCurrent({ disk }: EditPorts, dataRoot: string, expected: CitedRevisions): Promise<void> {
  const readSnapshot = createSnapshotSource(disk, dataRoot)
  for (const [name, expectedRevision] of Object.entries(expected)) {
    if (expectedRevision === undefined) continue
    const { set } = await readSnapshot(name)
    // A blast radius cites revision 0 for a host workspace with no policies, because it has no effect.
    const isEquivalent = name === HOST_WORKSPACE && expectedRevision === 0 && set.policies.length === 0
    if (set.revision === expectedRevision || isEquivalent) continue
    const cause = `the policies of ${name} are at revision ${set.revision}, not ${expectedRevision}`
    throw new EnforcementRefused('stale-revision', cause, 'review the blast radius again, then retry', set.revision)
  }
}
