import type { FormEvent } from 'react'
import type { EffectiveRoutesResponse } from '../../factory/api/wire.ts'
import type { MatrixCell } from '../../factory/policy/matrix.ts'
import { CELL_STATE_MESSAGES } from '../../factory/policy/messages.ts'
import { MAX_REQUIREMENT_LENGTH } from '../../protocol/model.ts'
import { Badge, Button, Panel } from '../components/basics.tsx'
import { QueryView } from '../components/query-view.tsx'
import {
  CELL_LABELS,
  CELL_TONES,
  CorruptNotice,
  DecisionExplanation,
  formatRouteName,
  formatRouteNote,
} from '../components/route.tsx'
import { SelectableItem, useSession, useUrlState } from '../components/session.tsx'
import { ScrollArea } from '../components/table.tsx'
import { formatRequirement, parseRequirementKey } from '../format.ts'
import { COMMON_REQUIREMENTS, MAX_REQUIREMENTS } from '../state/url-state.ts'
import { WorkspacesSummary } from './workspaces.tsx'

const getDistinctValues = <Value,>(values: Value[]) => [...new Set(values)]

export function EffectiveRoutesPage() {
  const { queries } = useSession()
  if (useUrlState().repo === null) return <WorkspacesSummary />
  return (
    <>
      <RequirementPicker />
      <QueryView query={queries.effective} resourceName="the routes">
        {(matrix) => <RouteMatrixPanels matrix={matrix} />}
      </QueryView>
    </>
  )
}

function RequirementPicker() {
  const { navigate } = useSession()
  const { requirements } = useUrlState()
  const options = getDistinctValues([...COMMON_REQUIREMENTS, ...requirements])
  const isFull = requirements.length === MAX_REQUIREMENTS

  function addModel(event: FormEvent<HTMLFormElement>) {
    event.preventDefault()
    navigate({ requirements: [...requirements, `concrete_model:${new FormData(event.currentTarget).get('model')}`] })
    event.currentTarget.reset()
  }

  return (
    <form className="row" onSubmit={addModel} aria-label="Requirements">
      <span className="muted">Asking for</span>
      {options.map((key) => {
        const isShown = requirements.includes(key)
        const toggled = options.filter((item) => requirements.includes(item) !== (item === key))
        return (
          <Button
            key={key}
            aria-pressed={isShown}
            disabled={isShown ? requirements.length === 1 : isFull}
            onClick={() => navigate({ requirements: toggled })}
          >
            {formatRequirement(parseRequirementKey(key))}
          </Button>
        )
      })}
      <input
        name="model"
        aria-label="Add a model id"
        aria-keyshortcuts="/"
        placeholder={isFull ? `${MAX_REQUIREMENTS} columns at most` : 'Add a model id  ↵'}
        maxLength={MAX_REQUIREMENT_LENGTH}
        autoComplete="off"
        disabled={isFull}
      />
    </form>
  )
}

function RouteMatrixPanels({ matrix }: { matrix: EffectiveRoutesResponse }) {
  const { selection } = useUrlState()
  const selected = matrix.cells.find(({ key }) => key === selection)
  const isCorrupt = matrix.snapshot_state === 'corrupt'
  return (
    <>
      {isCorrupt && <CorruptNotice />}
      <div className="split">
        <Panel
          title="Effective routes"
          toolbar={
            !isCorrupt && (
              <span className="end muted">
                Revision {matrix.policy_revision}
                {matrix.host_revision !== undefined && `, host revision ${matrix.host_revision}`}
              </span>
            )
          }
        >
          <RouteGrid cells={matrix.cells} />
        </Panel>
        <Panel
          isSidebar
          title={selected ? 'Why this route' : 'Legend'}
          toolbar={selected && <Badge tone={CELL_TONES[selected.state]}>{CELL_LABELS[selected.state]}</Badge>}
        >
          <div className="pad stack">{selected ? <DecisionExplanation decision={selected} /> : <Legend />}</div>
        </Panel>
      </div>
    </>
  )
}

function RouteGrid({ cells }: { cells: MatrixCell[] }) {
  const invocationModes = getDistinctValues(cells.map((cell) => cell.request_face))
  const getRowCells = (role: unknown, invocationMode: unknown) =>
    cells.filter((cell) => cell.role === role && cell.request_face === invocationMode)
  return (
    <ScrollArea>
      <table className="matrix" aria-label="Routes by role, run mode and requirement">
        <thead>
          <tr>
            <th scope="col">Role</th>
            <th scope="col">Run mode</th>
            {getRowCells(cells[0]?.role, invocationModes[0]).map(({ key, requirement }) => (
              <th key={key} scope="col">
                {formatRequirement(requirement)}
              </th>
            ))}
          </tr>
        </thead>
        {getDistinctValues(cells.map((cell) => cell.role)).map((role) => (
          <tbody key={role}>
            {invocationModes.map((invocationMode, index) => (
              <tr key={invocationMode}>
                {index === 0 && (
                  <th scope="rowgroup" rowSpan={invocationModes.length}>
                    {role}
                  </th>
                )}
                <th scope="row" className="muted">
                  {invocationMode}
                </th>
                {getRowCells(role, invocationMode).map((cell) => (
                  <td key={cell.key}>
                    <SelectableItem id={cell.key} className={`cell ${CELL_TONES[cell.state]}`}>
                      {formatRouteName(cell)} <small>{formatRouteNote(cell)}</small>
                    </SelectableItem>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        ))}
      </table>
    </ScrollArea>
  )
}

const Legend = () => (
  <>
    <p>What policy would do with each kind of agent. Choose a cell to see why.</p>
    {(['managed', 'unmanaged', 'held', 'rejected'] as const).map((state) => (
      <p key={state}>
        <Badge tone={CELL_TONES[state]}>{CELL_LABELS[state]}</Badge> {CELL_STATE_MESSAGES[state]}
      </p>
    ))}
    <p className="muted">
      Keys:<kbd>1</kbd> to<kbd>0</kbd> change view,<kbd>h</kbd>
      <kbd>j</kbd>
      <kbd>k</kbd>
      <kbd>l</kbd> move,<kbd>Esc</kbd> clears,<kbd>r</kbd> reads again.
    </p>
  </>
)
