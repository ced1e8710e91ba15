import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { createFactory } from 'hydraflow-routing'

const factory = createFactory({ dataRoot: process.argv[2] ?? '.', env: process.env })
const request = { argv: ['claude', '-p', 'Review the diff'], role: 'reviewer', timeoutSeconds: 900 }

const { value, receipt } = await factory.lease(request, ({ argv, env, routeEnv, signal }) => {
  // Names only, so that the key is not on a command line.
  const variables = Object.keys(routeEnv).map((name) => `--env=${name}`)
  const args = ['run', '--rm', '--network=host', ...variables, 'my-agent-image', ...argv]
  return promisify(execFile)('docker', args, { env, signal })
})
console.log(value.stdout, receipt?.output_tokens)
