// A policy write was saved by the factory of another data root, if that had the same port, token and revision.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { applyPolicyFile } from '../src/cli/policy/apply.ts'
import { serveFactory } from '../src/factory/api/server.ts'
import { nodePorts } from '../src/node/ports.ts'

test('a write is sent only to the factory of its own data root, including through a symlink', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'hfroute-roots-'))
  const [served, other, link] = ['served', 'other', 'link'].map((name) => join(directory, name))
  for (const root of [served, other]) {
    mkdirSync(root)
    writeFileSync(join(root, 'hfroute.json'), '{"repos": {"acme/project-x": {}}, "dashboard_port": 0}')
  }
  symlinkSync(served, link)
  vi.stubEnv('HYDRAFLOW_OPERATOR_TOKEN', 'one-token')
  const stdoutSpy = vi.spyOn(process.stdout, 'write').mockReturnValue(true)
  const env = { HYDRAFLOW_OPERATOR_TOKEN: 'one-token' }
  const factory = await serveFactory({ dataRoot: served, env, ports: nodePorts() })
  onTestFinished(async () => {
    stdoutSpy.mockRestore()
    await factory.close()
    rmSync(directory, { recursive: true })
  })
  const savePolicyFile = (dataRoot) =>
    applyPolicyFile('docs/examples/cheap-planners.yaml', { dataRoot, yes: true, factoryUrl: factory.url })

  await expect(savePolicyFile(other)).rejects.toThrow(/nothing was saved.* serves \S+served, not \S+other/)
  expect(readdirSync(served)).toEqual(['hfroute.json'])

  await savePolicyFile(link)
  expect(stdoutSpy.mock.calls.join()).toContain('Saved revision 1')
})
