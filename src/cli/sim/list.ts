import { listBuiltInScenarios, loadScenario } from '../../../world/catalog.ts'
import { formatTable, printJson, printToStdout } from '../output.ts'

export async function listScenarios(options: { json?: boolean }): Promise<void> {
  const scenarios = await Promise.all([...listBuiltInScenarios().keys()].map(loadScenario))
  const rows = scenarios.map(({ name, guarantee, adr = [], proves = [] }) => ({ name, guarantee, adr, proves }))
  if (options.json) printJson(rows)
  else printToStdout(formatTable(rows.map(({ name, adr, guarantee }) => [name, adr.join(', '), guarantee])))
}
