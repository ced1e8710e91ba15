import type { ConflictChoices, MergeConflict } from '../state/merge.ts'

const SIDE_LABELS = { local: 'Keep mine', remote: 'Take theirs' } as const

interface ConflictListProps {
  conflicts: MergeConflict[]
  choices: ConflictChoices
  /** The form label of each field name. */
  labels: Record<string, string>
  onChoose(choices: ConflictChoices): void
}

function formatConflictValue(value: unknown): string {
  if (value === undefined) return 'removed'
  if (typeof value === 'boolean') return value ? 'on' : 'off'
  if (value === null || typeof value !== 'object') return String(value ?? '') || 'not set'
  if (Array.isArray(value)) return value.map(formatConflictValue).join(', ') || 'any'
  if ('value' in value) return String(value.value)
  const { effective_model, fallback_models = [] } = value as { effective_model: string; fallback_models?: string[] }
  return [effective_model, ...fallback_models].join(' else ')
}

/** Names each of `conflicts`, and asks for a side. Neither side is preselected. */
export const ConflictList = ({ conflicts, choices, labels, onChoose }: ConflictListProps) =>
  conflicts.map((conflict) => (
    <fieldset key={conflict.id} className="conflict">
      <legend>Both changed {conflict.path.map((name) => labels[name] ?? name).join(' › ')}</legend>
      {(['local', 'remote'] as const).map((side) => (
        <label key={side} className="check">
          <input
            type="radio"
            name={conflict.id}
            checked={choices[conflict.id] === side}
            onChange={() => onChoose({ [conflict.id]: side })}
          />
          <span>
            {SIDE_LABELS[side]}: <code>{formatConflictValue(conflict[side])}</code>
          </span>
        </label>
      ))}
    </fieldset>
  ))
