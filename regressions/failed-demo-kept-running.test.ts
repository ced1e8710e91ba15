import { spawnSync } from 'node:child_process'
import { expect, test } from 'vitest'

// The mock provider starts before the gateway, so its server kept the process alive after the gateway failed to start.
const FAIL_SECOND_LISTEN = `import { Server } from 'node:http'
const { listen } = Server.prototype
let listenCount = 0
Server.prototype.listen = function (...args) {
  if (++listenCount === 2) throw new Error('listen failed')
  return listen.apply(this, args)
}`

test('hfroute demo exits when a step throws', { timeout: 60_000 }, () => {
  const args = ['--import', `data:text/javascript,${encodeURIComponent(FAIL_SECOND_LISTEN)}`, 'src/cli/main.ts', 'demo']
  const result = spawnSync(process.execPath, args, { encoding: 'utf8', timeout: 40_000 })
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining('error: cannot listen') })
})
