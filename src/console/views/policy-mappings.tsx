import { getRequirementKey, type Requirement } from '../../protocol/model.ts'
import { Button } from '../components/basics.tsx'
import { FieldGroup, Select } from '../components/fields.tsx'
import { formatPolicyValue, parseRequirementKey } from '../format.ts'
import { POLICY_FIELD_LABELS } from '../labels.ts'
import type { Draft, DraftProblems, Mapping } from '../state/draft.ts'
import { COMMON_REQUIREMENTS } from '../state/url-state.ts'

export const CONCRETE_MODEL_PREFIX = 'concrete_model:'
export const isConcreteModel = ({ kind }: Requirement) => kind === 'concrete_model'

export interface FormSectionProps {
  draft: Draft
  problems: DraftProblems
  updateDraft(change: Partial<Draft>): void
}

export function MappingFields({ draft: { requirement_map: mappings }, problems, updateDraft }: FormSectionProps) {
  const mappedKeys = mappings.map(({ requirement }) => getRequirementKey(requirement))
  const requirement = parseRequirementKey(
    COMMON_REQUIREMENTS.find((key) => !mappedKeys.includes(key)) ?? CONCRETE_MODEL_PREFIX,
  )
  return (
    <FieldGroup label={POLICY_FIELD_LABELS.requirement_map} problem={problems.requirement_map}>
      {[...mappings.entries()].map(([index, mapping]) => (
        <MappingRow
          key={index}
          label={`mapping ${index + 1}`}
          mapping={mapping}
          onChange={(change) => updateDraft({ requirement_map: mappings.with(index, { ...mapping, ...change }) })}
          onRemove={() => updateDraft({ requirement_map: mappings.toSpliced(index, 1) })}
        />
      ))}
      <Button onClick={() => updateDraft({ requirement_map: [...mappings, { requirement, effective_model: '' }] })}>
        Add mapping
      </Button>
    </FieldGroup>
  )
}

interface MappingRowProps {
  label: string
  mapping: Mapping
  onChange(change: Partial<Mapping>): void
  onRemove(): void
}

const MappingRow = ({
  label,
  mapping: { requirement, effective_model, fallback_models },
  onChange,
  onRemove,
}: MappingRowProps) => (
  <div className="row mapping">
    <Select
      label={`Requirement of ${label}`}
      options={[
        ...COMMON_REQUIREMENTS.map((key) => [key, formatPolicyValue(key)] as const),
        [CONCRETE_MODEL_PREFIX, 'the model…'],
      ]}
      value={isConcreteModel(requirement) ? CONCRETE_MODEL_PREFIX : getRequirementKey(requirement)}
      onValue={(key) => onChange({ requirement: parseRequirementKey(key) })}
    />
    {isConcreteModel(requirement) && (
      <input
        className="grow"
        aria-label={`Model asked for in ${label}`}
        placeholder="Model asked for"
        value={requirement.value}
        onChange={({ target }) => onChange({ requirement: parseRequirementKey(CONCRETE_MODEL_PREFIX + target.value) })}
      />
    )}
    →
    <input
      className="grow"
      aria-label={`Model to serve in ${label}`}
      placeholder="Model to serve"
      value={effective_model}
      onChange={({ target }) => onChange({ effective_model: target.value })}
    />
    <Button aria-label={`Remove ${label}`} onClick={onRemove}>
      Remove
    </Button>
    <div className="row full">
      <span className="muted">else</span>
      <input
        className="grow"
        aria-label={`Fallback models of ${label}`}
        placeholder="Fallback models, if no account serves that one"
        value={fallback_models?.join(',') ?? ''}
        onChange={({ target }) =>
          onChange({ fallback_models: target.value === '' ? undefined : target.value.split(',') })
        }
      />
    </div>
  </div>
)
