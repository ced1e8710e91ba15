import { existsSync, readdirSync, renameSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { expect } from 'vitest'
import { createTempDirectory, getHfroutePath, startProgram } from './hfroute.ts'

// npm needs the user's own registry settings and cache.
const npmEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(?:npm_[lp]|npm_config_(?:local_)?prefix|VITEST|NODE_ENV)/.test(name),
  ),
)

/** Runs `argv` (npm or npx) in `cwd`, asserts exit code 0 and returns stdout. */
export async function runExpectingSuccess(cwd: string, ...argv: string[]) {
  const result = await startProgram(argv, { cwd, env: { ...npmEnv, HOME: homedir() } }).finished
  expect(result.code, result.stdout + result.stderr).toBe(0)
  return result.stdout
}

/** Runs `npm pack` on the shared build, unless another test file already has, and returns the tarball's path. */
export async function packTarball(): Promise<string> {
  const packageRoot = join(getHfroutePath(), '../../..')
  const tarballPath = join(packageRoot, 'package.tgz')
  if (existsSync(tarballPath)) return tarballPath
  // Publish by rename, so that a concurrent worker never reads a partial tarball.
  const directory = createTempDirectory()
  await runExpectingSuccess(packageRoot, 'npm', 'pack', '--ignore-scripts', '--pack-destination', directory)
  renameSync(join(directory, readdirSync(directory)[0]), tarballPath)
  return tarballPath
}
