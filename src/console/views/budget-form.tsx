import { BUDGET_DIMENSIONS, type BudgetsView } from '../../protocol/budget.ts'
import { DIMENSION_NAMES } from '../../protocol/budget-format.ts'
import { Button, Notice } from '../components/basics.tsx'
import { ConflictList } from '../components/conflict-list.tsx'
import { Dialog } from '../components/dialog.tsx'
import { ListField, SelectField, TextField } from '../components/fields.tsx'
import { ProblemMessage } from '../components/query-view.tsx'
import { useObservable, useSession, useWriteGate } from '../components/session.tsx'
import { WriteBar } from '../components/write-bar.tsx'
import { toSentence } from '../format.ts'
import { BUDGET_FIELD_LABELS, replaceFieldNames } from '../labels.ts'
import { isOutcomeUnknown, isStaleRevision, isUnauthorized } from '../state/api.ts'
import { type BudgetDraft, validateBudgetDraft } from '../state/budget-draft.ts'
import { type BudgetEdit, canSaveBudget, planBudgetRebase } from '../state/budget-editor.ts'
import { getLiveGatewayData } from '../state/polling-query.ts'

type FieldsOfType<Value> = {
  [Field in keyof BudgetDraft]: Value extends BudgetDraft[Field] ? Field : never
}[keyof BudgetDraft]

export function BudgetForm() {
  const { budgetEditor, queries } = useSession()
  const edit = useObservable(budgetEditor)
  const view = getLiveGatewayData(useObservable(queries.budgets))
  const gate = useWriteGate()
  if (!edit) return null
  const { base, isModified, failure } = edit
  return (
    <Dialog title={base ? `Edit ${base.id}` : 'New budget'} isLocked={isModified} onClose={budgetEditor.close}>
      <BudgetFields edit={edit} />
      {view ? (
        <BudgetRebaseNotice edit={edit} view={view} />
      ) : (
        <Notice tone="warn" title="The budgets cannot be read.">
          Your input is kept, and can be saved once they can.
        </Notice>
      )}
      {failure && !isUnauthorized(failure) && (
        <Notice tone="bad" title={isOutcomeUnknown(failure) ? 'No response to the save.' : 'The save failed.'}>
          {isStaleRevision(failure) ? (
            'Someone else made a change at the same moment. Nothing was saved, so save again.'
          ) : (
            <ProblemMessage problem={failure} noResponseHint="this form closes if it was applied" />
          )}
        </Notice>
      )}
      <WriteBar
        gate={gate ?? 'enabled'}
        action="Save"
        ready={canSaveBudget(edit, view)}
        busy={edit.saving}
        onWrite={budgetEditor.save}
        onCancel={budgetEditor.close}
      />
    </Dialog>
  )
}

function BudgetRebaseNotice({ edit, view }: { edit: BudgetEdit; view: BudgetsView }) {
  const { budgetEditor } = useSession()
  const plan = planBudgetRebase(edit, view)
  if (!plan || edit.saving) return null
  const [title, buttonLabel] = !edit.base
    ? ['This id is in use.', 'Continue as an update']
    : plan.base
      ? ['Someone changed this budget after you opened it.', 'Merge their changes']
      : ['Someone removed this budget after you opened it.', 'Continue as a new budget']
  return (
    <Notice tone="warn" title={title}>
      <ConflictList
        conflicts={plan.conflicts}
        choices={edit.choices}
        labels={BUDGET_FIELD_LABELS}
        onChoose={budgetEditor.chooseSides}
      />
      <div>
        <Button disabled={!plan.isResolved} onClick={budgetEditor.rebase}>
          {buttonLabel}
        </Button>
      </div>
    </Notice>
  )
}

function BudgetFields({ edit: { draft, base, saving } }: { edit: BudgetEdit }) {
  const { updateDraft } = useSession().budgetEditor
  const { problems } = validateBudgetDraft(draft)
  const describeField = (field: keyof BudgetDraft) => {
    // The hint of a required field that is still empty is enough.
    const problem = (field === 'id' || field === 'limit_usd') && draft[field] === '' ? undefined : problems[field]
    return {
      label: BUDGET_FIELD_LABELS[field],
      problem: problem && toSentence(replaceFieldNames(problem, BUDGET_FIELD_LABELS)),
    }
  }
  const bindText = (field: FieldsOfType<string>) => ({
    ...describeField(field),
    value: draft[field],
    onText: (text: string) => updateDraft({ [field]: text }),
  })
  const bindList = (field: FieldsOfType<string[]>) => ({
    ...describeField(field),
    values: draft[field],
    onValues: (values: string[]) => updateDraft({ [field]: values }),
  })
  return (
    <fieldset className="stack" disabled={saving} aria-label="Budget">
      <div>
        {!base && <TextField {...bindText('id')} placeholder="A name, such as team-monthly" />}
        <TextField
          {...bindText('limit_usd')}
          className="narrow"
          inputMode="decimal"
          hint="Required unless a rate is set. 0 pauses all that matches."
        />
        <SelectField
          label={BUDGET_FIELD_LABELS.period}
          options={[
            ['day', 'each day'],
            ['week', 'each week, from Monday'],
            ['month', 'each month'],
            ['total', 'in total; never resets'],
          ]}
          value={draft.period}
          onValue={(period) => updateDraft({ period })}
        />
        <SelectField
          label={BUDGET_FIELD_LABELS.per}
          options={[
            ['', 'as one shared limit'],
            ...BUDGET_DIMENSIONS.map((per) => [per, `separately to each ${DIMENSION_NAMES[per]}`] as const),
          ]}
          value={draft.per ?? ''}
          onValue={(per) => updateDraft({ per: per || null })}
        />
        <SelectField
          label={BUDGET_FIELD_LABELS.action}
          options={[
            ['refuse', 'refuse requests'],
            ['warn', 'only send alerts'],
          ]}
          value={draft.action}
          onValue={(action) => updateDraft({ action })}
        />
      </div>
      <fieldset>
        <legend>For requests that match (empty means any)</legend>
        <ListField {...bindList('repo_ids')} placeholder="Any, or patterns such as acme/api, acme/web-*" />
        <ListField {...bindList('principal_ids')} placeholder="Any, or roles such as planner, reviewer" />
        <ListField {...bindList('account_ids')} placeholder="Any, or account ids" />
        <ListField {...bindList('models')} placeholder="Any, or patterns such as claude-opus-*" />
      </fieldset>
      <fieldset>
        <legend>More</legend>
        <TextField {...bindText('time_zone')} />
        <ListField {...bindList('alert_percents')} placeholder="No alerts" />
        <TextField
          {...bindText('max_concurrent_requests')}
          className="narrow"
          inputMode="numeric"
          placeholder="No limit"
        />
        <TextField
          {...bindText('max_requests_per_minute')}
          className="narrow"
          inputMode="numeric"
          placeholder="No limit"
        />
      </fieldset>
    </fieldset>
  )
}
