import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const REPOSITORY_ROOT = fileURLToPath(new URL('../../..', import.meta.url))

/**
 * Creates the package in a temporary directory, because the checkout's `dist/` may be stale or in use. `HFROUTE_DIST`
 * skips the build: it names an existing build to copy, or is `source` to run only the CLI, from its TypeScript files.
 */
export function buildPackage(): { root: string; remove(): void } {
  const root = mkdtempSync(join(tmpdir(), 'hfroute-build-'))
  const distDirectory = join(root, 'dist')
  const { files } = JSON.parse(readFileSync(join(REPOSITORY_ROOT, 'package.json'), 'utf8'))
  for (const name of ['package.json', 'README.md', 'LICENSE', ...files])
    if (name !== 'dist') cpSync(join(REPOSITORY_ROOT, name), join(root, name), { recursive: true })
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(root, 'node_modules'))

  const { HFROUTE_DIST } = process.env
  if (HFROUTE_DIST === 'source') {
    mkdirSync(join(distDirectory, 'cli'), { recursive: true })
    symlinkSync(join(REPOSITORY_ROOT, 'src/cli/main.ts'), join(distDirectory, 'cli/main.js'))
  } else if (HFROUTE_DIST) cpSync(HFROUTE_DIST, distDirectory, { recursive: true })
  else
    execFileSync('npm', ['run', '--silent', 'build', '--', distDirectory], { cwd: REPOSITORY_ROOT, stdio: 'inherit' })
  return { root, remove: () => rmSync(root, { recursive: true }) }
}

/** vitest's `globalSetup` hook: all test files share one build. */
export function setup(): () => void {
  const { root, remove } = buildPackage()
  process.env.HFROUTE_BUILD = root
  return remove
}
