import { type ComponentProps, type ReactNode, useId } from 'react'

interface FieldProps {
  label: string
  hint?: string
  problem?: string
}

const FieldNote = ({ id, hint, problem }: { id: string } & Omit<FieldProps, 'label'>) => (
  <small id={id} className={problem && 'problem'}>
    {problem ?? hint}
  </small>
)

type TextFieldProps = FieldProps & { onText(text: string): void } & ComponentProps<'input'>

export function TextField({ label, hint, problem, onText, ...input }: TextFieldProps) {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        autoComplete="off"
        spellCheck={false}
        aria-invalid={problem !== undefined}
        aria-describedby={`${id}-note`}
        onChange={({ target }) => onText(target.value)}
        {...input}
      />
      <FieldNote id={`${id}-note`} hint={hint} problem={problem} />
    </div>
  )
}

type ListFieldProps = FieldProps & {
  placeholder: string
  values: string[] | undefined
  onValues(values: string[]): void
}

/** `values` keep their whitespace until the draft is validated, so that the text does not change while it is typed. */
export const ListField = ({ values = [], onValues, ...field }: ListFieldProps) => (
  <TextField {...field} value={values.join(',')} onText={(text) => onValues(text === '' ? [] : text.split(','))} />
)

export function FieldGroup({ label, hint, problem, children }: FieldProps & { children: ReactNode }) {
  const id = useId()
  return (
    <fieldset className="field" aria-labelledby={id} aria-describedby={`${id}-note`}>
      <span id={id}>{label}</span>
      <div className="row">{children}</div>
      <FieldNote id={`${id}-note`} hint={hint} problem={problem} />
    </fieldset>
  )
}

export const Checkbox = ({
  label,
  checked,
  onCheck,
}: {
  label: string
  checked: boolean
  onCheck(isChecked: boolean): void
}) => (
  <label className="check">
    <input type="checkbox" checked={checked} onChange={({ target }) => onCheck(target.checked)} />
    {label}
  </label>
)

interface CheckboxGroupProps<Value> {
  options: readonly Value[]
  values: Value[]
  onValues(values: Value[]): void
  getLabel?(value: Value): string
}

export const CheckboxGroup = <Value extends string>({
  options,
  values,
  onValues,
  getLabel = String,
}: CheckboxGroupProps<Value>) =>
  options.map((option) => (
    <Checkbox
      key={option}
      label={getLabel(option)}
      checked={values.includes(option)}
      onCheck={(isChecked) => onValues(options.filter((item) => (item === option ? isChecked : values.includes(item))))}
    />
  ))

interface SelectProps<Value> {
  label: string
  options: Array<readonly [value: Value, name: string]>
  value: Value
  onValue(value: Value): void
}

export const Select = <Value extends string>({ label, options, value, onValue }: SelectProps<Value>) => (
  <select aria-label={label} value={value} onChange={({ target }) => onValue(target.value as Value)}>
    {options.map(([option, name]) => (
      <option key={option} value={option}>
        {name}
      </option>
    ))}
  </select>
)

export const SelectField = <Value extends string>({ hint, ...select }: SelectProps<Value> & { hint?: string }) => (
  <FieldGroup label={select.label} hint={hint}>
    <Select {...select} />
  </FieldGroup>
)
