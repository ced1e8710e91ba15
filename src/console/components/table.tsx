import { type CSSProperties, type ReactNode, useState } from 'react'
import { formatCount } from '../../protocol/format.ts'
import { compareStrings } from '../../protocol/text.ts'
import { Button, EmptyState } from './basics.tsx'

export interface Column<Row> {
  title: string
  renderCell(row: Row): ReactNode
  /** `controls` also hides the title, except from screen readers. */
  kind?: 'number' | 'tight' | 'wrapping' | 'controls'
  /** In pixels. If any column has a width, the layout is fixed: the others share the rest, and long text is cut. */
  width?: number
  /** Hides the column in a panel narrower than 900 (`wide`) or 600 (`medium`) pixels. */
  visibleFrom?: 'wide' | 'medium'
  /** Makes the column sortable. Numbers sort in descending order first. */
  getSortKey?(row: Row): string | number
}

interface Sorting {
  title: string
  isDescending: boolean
}

interface TableProps<Row> {
  label: string
  rows: readonly Row[]
  columns: Array<Column<NoInfer<Row>> | false>
  getRowKey(row: NoInfer<Row>): string | number
  empty: ReactNode
  /** Rows per page. Only one page is rendered, so rendering cost does not grow with `rows.length`. */
  pageSize?: number
  /** The key of a row; the table shows the page that contains it. */
  revealKey?: string | null
  initialSorting?: Sorting
}

export function Table<Row>(props: TableProps<Row>) {
  const { label, getRowKey, pageSize = 50, revealKey } = props
  const [pagination, setPagination] = useState<{ page: number; revealKey: typeof revealKey } | null>(null)
  const [sorting, setSorting] = useState(props.initialSorting)
  if (props.rows.length === 0) return <EmptyState>{props.empty}</EmptyState>

  const columns = props.columns.filter((column) => column !== false)
  const rows = sortRows(props.rows, columns, sorting)
  const lastPage = Math.ceil(rows.length / pageSize) - 1
  const revealIndex =
    pagination && pagination.revealKey === revealKey ? -1 : rows.findIndex((row) => getRowKey(row) === revealKey)
  const page = Math.min(revealIndex < 0 ? (pagination?.page ?? 0) : Math.floor(revealIndex / pageSize), lastPage)
  const visibleRows = rows.slice(page * pageSize, (page + 1) * pageSize)
  const showPage = (page: number) => setPagination({ page, revealKey })
  function sortByColumn({ title, kind }: Column<Row>) {
    setSorting({ title, isDescending: sorting?.title === title ? !sorting.isDescending : kind === 'number' })
    showPage(0)
  }
  return (
    <>
      <ScrollArea>
        <table aria-label={label} className={columns.some(({ width }) => width) ? 'fixed' : undefined}>
          <thead>
            <tr>
              {columns.map((column) => (
                <HeaderCell key={column.title} column={column} sorting={sorting} onSort={() => sortByColumn(column)} />
              ))}
            </tr>
          </thead>
          <tbody>
            {visibleRows.map((row) => (
              <tr key={getRowKey(row)}>
                {columns.map((column) => (
                  <td key={column.title} className={getCellClass(column)}>
                    {column.renderCell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </ScrollArea>
      {lastPage > 0 && (
        <footer className="row">
          <span className="muted">
            {formatCount(page * pageSize + 1)}–{formatCount(page * pageSize + visibleRows.length)} of{' '}
            {formatCount(rows.length)}
          </span>
          <Button className="end" aria-keyshortcuts="[" disabled={page === 0} onClick={() => showPage(page - 1)}>
            Previous
          </Button>
          <Button aria-keyshortcuts="]" disabled={page === lastPage} onClick={() => showPage(page + 1)}>
            Next
          </Button>
        </footer>
      )}
    </>
  )
}

function sortRows<Row>(rows: readonly Row[], columns: Column<Row>[], sorting: Sorting | undefined): readonly Row[] {
  const getSortKey = columns.find(({ title }) => title === sorting?.title)?.getSortKey
  if (!getSortKey) return rows
  const direction = sorting?.isDescending ? -1 : 1
  return rows.toSorted((leftRow, rightRow) => {
    const [left, right] = [getSortKey(leftRow), getSortKey(rightRow)]
    return direction * (typeof left === 'number' ? left - Number(right) : compareStrings(left, String(right)))
  })
}

const getCellClass = ({ kind, visibleFrom }: Column<never>) =>
  [kind, visibleFrom && `from-${visibleFrom}`].filter(Boolean).join(' ') || undefined

function HeaderCell({ column, sorting, onSort }: { column: Column<never>; sorting?: Sorting; onSort(): void }) {
  const { title, width, kind, getSortKey } = column
  const direction = sorting?.isDescending ? 'descending' : 'ascending'
  return (
    <th
      scope="col"
      className={getCellClass(column)}
      style={width ? ({ '--width': `${width}px` } as CSSProperties) : undefined}
      aria-sort={sorting?.title === title ? direction : undefined}
    >
      {getSortKey ? (
        <Button onClick={onSort}>{title}</Button>
      ) : (
        <span className={kind === 'controls' ? 'visually-hidden' : undefined}>{title}</span>
      )}
    </th>
  )
}

export const ScrollArea = ({ children }: { children: ReactNode }) => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can scroll only what it can focus.
  <div className="scroll" tabIndex={0}>
    {children}
  </div>
)
