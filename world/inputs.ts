// Readers of real files. Call them at module load, because real file I/O fails a simulated run.
import { readdirSync, readFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parsePolicyFile } from '../src/factory/policy/file.ts'
import type { RoutingPolicy } from '../src/factory/policy/schema.ts'

const FIXTURES_DIRECTORY = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../fixtures' : '../../fixtures', import.meta.url),
)

export const listFilesRecursively = (directory: string): string[] =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()

/** Reads `path`, relative to the package's `fixtures/` directory. */
export const readFixture = (path: string): string => readFileSync(join(FIXTURES_DIRECTORY, path), 'utf8')

/** Reads every file under `fixtures/<path>`, keyed by relative path, for `files.writeAll`. */
export function readFixtureDirectory(path: string): Record<string, string> {
  const root = join(FIXTURES_DIRECTORY, path)
  return Object.fromEntries(
    listFilesRecursively(root).map((file) => [relative(root, file), readFileSync(file, 'utf8')]),
  )
}

/** Parses the policies in a YAML or JSON `file`, as `hfroute policy apply` does. */
export function readPolicies(file: string | URL): RoutingPolicy[] {
  const path = typeof file === 'string' ? file : fileURLToPath(file)
  return parsePolicyFile(path, readFileSync(path, 'utf8')).map(({ policy }) => policy)
}
