import { createFactory, receiptLine, SpawnRefused } from 'hydraflow-routing'

const factory = createFactory({ dataRoot: process.argv[2] ?? '.', env: process.env })
const cancel = new AbortController()
process.once('SIGINT', () => cancel.abort())

try {
  const result = await factory.run({
    argv: ['claude', '-p', 'Fix the failing test'],
    role: 'implementer',
    signal: cancel.signal,
    onStdout: (text) => process.stdout.write(text),
  })
  console.log(result.ending, result.exitCode, receiptLine(result))
} catch (error) {
  if (!(error instanceof SpawnRefused)) throw error
  console.log(`${error.outcome} by ${error.policyId}: ${error.reason}`)
}
