import type { PolicyChange } from '../../factory/api/wire.ts'
import { diffPolicyFields } from '../../factory/policy/format.ts'
import { formatPlural } from '../../protocol/format.ts'
import { formatPolicyValue } from '../format.ts'
import { getFieldLabel } from '../labels.ts'
import { Badge, DescriptionList } from './basics.tsx'

const MAX_EXPANDED_CHANGES = 20

/** Renders `changes` as a diff by policy and field. */
export function PolicyDiff({ changes }: { changes: PolicyChange[] }) {
  const collapsedChanges = changes.slice(MAX_EXPANDED_CHANGES)
  return (
    <>
      {changes.slice(0, MAX_EXPANDED_CHANGES).map((change) => (
        <div key={change.id} className="change">
          <p>
            <strong>{change.id}</strong> <Badge>{getChangeKind(change)}</Badge>
          </p>
          <DescriptionList entries={renderFieldDiffs(change)} />
        </div>
      ))}
      {collapsedChanges.length > 0 && (
        <details>
          <summary>{formatPlural(collapsedChanges.length, 'more policy', 'more policies')}</summary>
          {collapsedChanges.map((change) => `${change.id} (${getChangeKind(change)})`).join(', ')}
        </details>
      )}
    </>
  )
}

const getChangeKind = ({ before, after }: PolicyChange) => (!before ? 'added' : after ? 'changed' : 'removed')

const renderFieldDiffs = ({ before, after }: PolicyChange) =>
  Object.fromEntries(
    diffPolicyFields(before, after).map(({ path, oldValue, newValue }) => [
      getFieldLabel(path),
      <>
        {oldValue && <del>{formatPolicyValue(oldValue)}</del>} {newValue && <ins>{formatPolicyValue(newValue)}</ins>}
      </>,
    ]),
  )
