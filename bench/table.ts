type Cell = string | number

export const printRow = (...cells: Cell[]): void => console.log(`| ${cells.join(' | ')} |`)

/** Starts a Markdown table. */
export const printHeading = (...cells: Cell[]): void =>
  console.log(`\n| ${cells.join(' | ')} |\n|${'---|'.repeat(cells.length)}`)

/** Prints a Markdown table. Numbers are rounded to integers. */
export function printTable(headings: string[], rows: Cell[][]): void {
  const formatCell = (cell: Cell) => (typeof cell === 'number' ? Math.round(cell).toLocaleString('en') : cell)
  printHeading(...headings)
  for (const row of rows) printRow(...row.map(formatCell))
  console.log()
}
