import type { PoliciesResponse } from '../../factory/api/wire.ts'
import { formatList } from '../../factory/policy/format.ts'
import { HOST_WORKSPACE } from '../../factory/workspace/host-workspace.ts'
import { FAILOVER_CAUSES } from '../../protocol/account.ts'
import { getRequirementKey } from '../../protocol/model.ts'
import { REPO_CLASSES } from '../../protocol/repo.ts'
import { INVOCATION_MODES, ROLES } from '../../protocol/worker.ts'
import { Panel } from '../components/basics.tsx'
import { Checkbox, CheckboxGroup, FieldGroup, ListField, SelectField, TextField } from '../components/fields.tsx'
import { useSession } from '../components/session.tsx'
import { formatPolicyValue, parseRequirementKey } from '../format.ts'
import { FAILOVER_LABELS, POLICY_FIELD_LABELS as LABELS } from '../labels.ts'
import { type Draft, validateDraft } from '../state/draft.ts'
import type { Edit } from '../state/edit.ts'
import { COMMON_REQUIREMENTS } from '../state/url-state.ts'
import { CONCRETE_MODEL_PREFIX, type FormSectionProps, isConcreteModel, MappingFields } from './policy-mappings.tsx'

type Accounts = PoliciesResponse['accounts']

interface PolicyFormProps {
  edit: Edit
  intent: { draft: Draft; base: Draft }
  accounts: Accounts
}

export function PolicyForm({ edit, intent, accounts }: PolicyFormProps) {
  const { updateDraft } = useSession().editor
  const { draft } = intent
  const [isNew, isHostScope] = [edit.intent.kind === 'create', edit.repo === HOST_WORKSPACE]
  const { problems } = validateDraft(intent, edit.repo)
  const section = { draft, problems, updateDraft }
  return (
    <Panel
      title={isNew ? 'New policy' : `Edit ${draft.id}`}
      toolbar={<span className="muted">for {isHostScope ? 'the host' : edit.repo}</span>}
    >
      <fieldset className="pad stack" disabled={edit.saving} aria-label="Policy">
        <div>
          <TextField
            label={LABELS.id}
            value={draft.id}
            onText={(id) => updateDraft({ id })}
            readOnly={!isNew}
            autoFocus
            hint={isNew ? 'Lower-case letters, digits, dots, dashes and underscores.' : undefined}
            problem={draft.id === '' ? undefined : problems.id}
          />
          <TextField
            label={LABELS.priority}
            className="narrow"
            inputMode="numeric"
            value={draft.priority}
            onText={(priority) => updateDraft({ priority })}
            hint="Among policies that are equally specific, the higher wins."
            problem={problems.priority}
          />
          <FieldGroup label="Options" hint="A guardrail chooses no route. It narrows whichever route is chosen.">
            <Checkbox label={LABELS.enabled} checked={draft.enabled} onCheck={(enabled) => updateDraft({ enabled })} />
            <Checkbox
              label={LABELS.guardrail}
              checked={!!draft.guardrail}
              onCheck={(guardrail) => updateDraft({ guardrail })}
            />
            {isHostScope && (
              <Checkbox
                label={`${LABELS.system_safety} (outranks all others)`}
                checked={draft.system_safety}
                onCheck={(system_safety) => updateDraft({ system_safety })}
              />
            )}
          </FieldGroup>
        </div>
        <fieldset>
          <legend>When an agent matches (nothing chosen means any)</legend>
          {isHostScope && <ScopeFields {...section} />}
          <MatchFields {...section} />
        </fieldset>
        <fieldset>
          <legend>{draft.guardrail ? 'Then allow only' : 'Then'}</legend>
          <ActionFields {...section} accounts={accounts} />
        </fieldset>
      </fieldset>
    </Panel>
  )
}

const ScopeFields = ({ draft, updateDraft }: FormSectionProps) => (
  <>
    <ListField
      label={LABELS.repo_ids}
      placeholder="owner/repo, separated by commas"
      values={draft.repo_ids}
      onValues={(repo_ids) => updateDraft({ repo_ids })}
    />
    <FieldGroup label={LABELS.repo_classes}>
      <CheckboxGroup
        options={REPO_CLASSES}
        values={draft.repo_classes}
        onValues={(repo_classes) => updateDraft({ repo_classes })}
      />
    </FieldGroup>
  </>
)

function MatchFields({ draft, problems, updateDraft }: FormSectionProps) {
  const concreteRequirements = draft.model_requirements.filter(isConcreteModel)
  const commonRequirements = draft.model_requirements.filter((requirement) => !isConcreteModel(requirement))
  return (
    <>
      <FieldGroup label={LABELS.roles}>
        <CheckboxGroup options={ROLES} values={draft.roles} onValues={(roles) => updateDraft({ roles })} />
      </FieldGroup>
      <FieldGroup label={LABELS.request_faces}>
        <CheckboxGroup
          options={INVOCATION_MODES}
          values={draft.request_faces}
          onValues={(request_faces) => updateDraft({ request_faces })}
        />
      </FieldGroup>
      <FieldGroup label={LABELS.model_requirements}>
        <CheckboxGroup
          options={COMMON_REQUIREMENTS}
          getLabel={formatPolicyValue}
          values={commonRequirements.map(getRequirementKey)}
          onValues={(keys) =>
            updateDraft({ model_requirements: [...keys.map(parseRequirementKey), ...concreteRequirements] })
          }
        />
      </FieldGroup>
      <ListField
        label="Or for models"
        placeholder="Model ids, separated by commas"
        values={concreteRequirements.map(({ value }) => value)}
        onValues={(ids) =>
          updateDraft({
            model_requirements: [
              ...commonRequirements,
              ...ids.map((id) => parseRequirementKey(CONCRETE_MODEL_PREFIX + id)),
            ],
          })
        }
        problem={problems.model_requirements}
      />
      <ListField
        label={LABELS.principal_ids}
        placeholder="Other names given to --role, separated by commas"
        values={draft.principal_ids}
        onValues={(principal_ids) => updateDraft({ principal_ids })}
      />
    </>
  )
}

function ActionFields({ accounts, ...section }: FormSectionProps & { accounts: Accounts }) {
  const { draft, problems, updateDraft } = section
  const configuredAccounts = accounts.filter(({ configured }) => configured)
  const providers = new Set([...accounts.map(({ provider }) => provider), draft.provider_lock ?? []].flat())
  // A guardrail cannot have these fields. One that has a value stays visible, so that it can be cleared.
  const isOffered = (values: unknown[] = []) => !draft.guardrail || values.length > 0
  return (
    <>
      <SelectField
        label={LABELS.provider_lock}
        options={[['', 'any'], ...[...providers].map((provider) => [provider, provider] as const)]}
        value={draft.provider_lock ?? ''}
        onValue={(provider) => updateDraft({ provider_lock: provider || null })}
      />
      {isOffered(draft.requirement_map) && <MappingFields {...section} />}
      {isOffered(draft.additional_models) && (
        <ListField
          label={LABELS.additional_models}
          placeholder="None, or model ids such as claude-haiku-4-5"
          hint="Other models that the agent and its subagents may call."
          problem={problems.additional_models}
          values={draft.additional_models}
          onValues={(additional_models) => updateDraft({ additional_models })}
        />
      )}
      <ListField
        label={LABELS.allowed_patterns}
        placeholder="Any, or patterns such as claude-sonnet-*, glm-*"
        values={draft.allowed_patterns}
        onValues={(allowed_patterns) => updateDraft({ allowed_patterns })}
      />
      <ListField
        label={LABELS.account_pool}
        placeholder="Any, or account ids in order of preference"
        hint={`There are: ${formatList(configuredAccounts.map(({ account_id }) => account_id)) || 'none'}.`}
        values={draft.account_pool}
        onValues={(account_pool) => updateDraft({ account_pool })}
      />
      {isOffered(draft.fallback_on) && (
        <FieldGroup label={LABELS.fallback_on}>
          <CheckboxGroup
            options={FAILOVER_CAUSES}
            getLabel={(cause) => FAILOVER_LABELS[cause]}
            values={draft.fallback_on}
            onValues={(fallback_on) => updateDraft({ fallback_on })}
          />
        </FieldGroup>
      )}
      {!draft.guardrail && (
        <SelectField
          label={LABELS.on_unavailable}
          options={[
            ['hold', 'hold the agent, so that it can be retried'],
            ['reject', 'reject the agent'],
          ]}
          value={draft.on_unavailable}
          onValue={(on_unavailable) => updateDraft({ on_unavailable })}
        />
      )}
      <FieldGroup label={LABELS.forbid_direct_bypass}>
        <Checkbox
          label="Refuse agents that bypass the gateway"
          checked={draft.forbid_direct_bypass}
          onCheck={(forbid_direct_bypass) => updateDraft({ forbid_direct_bypass })}
        />
      </FieldGroup>
    </>
  )
}
