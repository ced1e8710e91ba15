import type { PreviewResponse } from '../../factory/api/wire.ts'
import { describeIssue } from '../../factory/policy/messages.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/host-workspace.ts'
import { formatCount } from '../../protocol/format.ts'
import { replaceFieldNames } from '../labels.ts'
import { isStaleRevision, isUnauthorized } from '../state/api.ts'
import { type Edit, findNewerRevision, getSaveBlocker, type SaveBlocker } from '../state/edit.ts'
import type { Editor } from '../state/editor.ts'
import { getLiveData } from '../state/polling-query.ts'
import { BacktestSummary } from './backtest.tsx'
import { Badge, Button, MessageText, Notice, Panel } from './basics.tsx'
import { PolicyDiff } from './policy-diff.tsx'
import { ProblemMessage } from './query-view.tsx'
import { RebaseNotice } from './rebase-notice.tsx'
import { RouteChangesSection } from './route-changes.tsx'
import { useEditBase, useObservable, useSession } from './session.tsx'
import { WriteBar } from './write-bar.tsx'

const BLOCKER_LABELS: Record<SaveBlocker, string> = {
  disconnected: 'Not connected',
  saving: 'Saving…',
  'newer-revision': 'Needs a rebase',
  incomplete: 'The form is not complete',
  checking: 'Checking…',
  refused: 'Cannot be saved',
  unchanged: 'Nothing to save',
  'gate-closed': 'Valid, but read-only',
}

const LOST_SAVE_HINT = 'the save may have been applied; this page will say so if it was, and it cannot be applied twice'

interface ReviewPanelProps {
  editor: Editor
  edit: Edit
  title: string
  action: string
}

/** Shows the preview of `edit` and the controls that save it. */
export function ReviewPanel({ editor, edit, title, action }: ReviewPanelProps) {
  const editBase = useEditBase(editor)
  const blocker = getSaveBlocker(edit, editBase)
  const result = edit.preview?.result
  const preview = findNewerRevision(edit, editBase) === null && result?.ok ? result.data : null
  const { failure } = edit
  const toolbar = (
    <>
      <Badge tone={blocker ? 'neutral' : 'good'}>{blocker ? BLOCKER_LABELS[blocker] : 'Ready'}</Badge>
      <span className="end muted">Based on revision {edit.pinnedRevision}</span>
    </>
  )
  return (
    <Panel isSidebar title={title} toolbar={toolbar}>
      <div className="pad stack">
        <RebaseNotice editor={editor} edit={edit} editBase={editBase} />
        {failure && !isUnauthorized(failure) && !isStaleRevision(failure) && (
          <Notice tone="bad" title={failure.kind === 'lost' ? 'No response to the save.' : 'The save was refused.'}>
            <ProblemMessage problem={failure} noResponseHint={LOST_SAVE_HINT} />
          </Notice>
        )}
        {editBase && result?.ok === false && (
          <Notice tone="bad" title="No preview.">
            <ProblemMessage problem={result.problem} noResponseHint="" />
            <div>
              <Button onClick={editor.refreshPreview}>Preview again</Button>
            </div>
          </Notice>
        )}
        {preview && <PreviewIssues preview={preview} />}
        <WriteBar
          gate={editBase?.write_gate ?? 'enabled'}
          action={action}
          ready={blocker === null}
          busy={edit.saving}
          onWrite={editor.save}
          onCancel={() => editor.discard(edit)}
        />
        <EnforcementNote workspace={edit.repo} />
      </div>
      {preview?.writable && preview.changes.length > 0 && (
        <>
          <BacktestSummary backtest={edit.backtest} />
          <RouteChangesSection preview={preview} />
          <div className="section pad stack">
            <h3>Changes in revision {preview.next_revision}</h3>
            <PolicyDiff changes={preview.changes} />
          </div>
        </>
      )}
    </Panel>
  )
}

function EnforcementNote({ workspace }: { workspace: string }) {
  const canary = getLiveData(useObservable(useSession().queries.canary))
  if (!canary) return null
  const isHost = workspace === HOST_WORKSPACE
  const enforcedCount = canary.repos.filter(({ repo, mode }) => mode !== 'off' && (isHost || repo === workspace)).length
  const subject = isHost ? `${formatCount(enforcedCount)} of the repositories` : 'this repository'
  return (
    <p className="muted">
      {enforcedCount > 0
        ? `Policy is enforced in ${subject}: the next agent follows what you save.`
        : `Policy is not enforced ${isHost ? 'anywhere' : 'here'}: a save changes what is recorded, and moves no agent.`}
    </p>
  )
}

function PreviewIssues({ preview: { refusal, issues, warnings } }: { preview: PreviewResponse }) {
  const renderList = (lines: string[]) => (
    <ul>
      {[...new Set(lines)].map((line) => (
        <li key={line}>{replaceFieldNames(line)}</li>
      ))}
    </ul>
  )
  return (
    <>
      {/* `RebaseNotice` explains an id that is in use. */}
      {refusal && refusal.code !== 'policy-already-exists' && (
        <Notice tone="bad" title="The factory would refuse this.">
          {issues.length > 0 ? (
            renderList(issues.map(describeIssue))
          ) : (
            <MessageText fragments={[refusal.detail, refusal.hint].map((text) => replaceFieldNames(text))} />
          )}
        </Notice>
      )}
      {warnings.length > 0 && (
        <Notice tone="warn" title="Perhaps not what you meant.">
          {renderList(warnings.map(({ policy_id, detail }) => `${policy_id} ${detail}`))}
        </Notice>
      )}
    </>
  )
}

/** Shows the result of the last save. */
export function SavedNotice({ editor }: { editor: Editor }) {
  const { saved } = useObservable(editor)
  if (!saved) return null
  return saved.actor === null ? (
    <Notice tone="good" title="This was saved.">
      The response was lost, but revision {saved.revision} has your change.
    </Notice>
  ) : (
    <Notice tone="good" title={`Saved as revision ${saved.revision}.`}>
      The history names {saved.actor} as its author.
    </Notice>
  )
}
