import { existsSync } from 'node:fs'
import { basename, dirname, extname, join, relative, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import * as z from 'zod'
import { Failure } from '../src/protocol/failure.ts'
import { buildSuggestionHint } from '../src/protocol/suggest.ts'
import { isDatabaseEngineInstalled } from './database/engine.ts'
import { listFilesRecursively } from './inputs.ts'
import type { NamedScenario } from './scenario.ts'
import { STORE_KINDS, type StoreKind } from './world.ts'

const MODULE_PATH = fileURLToPath(import.meta.url)
/** `.ts` in a checkout, `.js` once built. */
const EXTENSION = extname(MODULE_PATH)
const SOURCE_ROOT = dirname(dirname(MODULE_PATH))

const namesSchema = z.array(z.string()).optional()
const scenarioSchema = z.object({
  guarantee: z.string(),
  run: z.function(),
  seeds: z.int().min(1).optional(),
  stores: z.array(z.enum(STORE_KINDS)).min(1).optional(),
  ...{ adr: namesSchema, proves: namesSchema, sometimes: namesSchema, waives: namesSchema },
})

/**
 * Maps each built-in scenario's name to its file. Skips `real/` (real-process tests) and `_`-prefixed support files.
 */
export function listBuiltInScenarios(): Map<string, string> {
  const root = join(SOURCE_ROOT, 'scenarios')
  const scenarioPathPattern = new RegExp(`^(?!real/)[\\w-]+/[a-z0-9][a-z0-9-]*\\${EXTENSION}$`)
  const files = listFilesRecursively(root).filter((file) => scenarioPathPattern.test(relative(root, file)))
  const byName = new Map(files.map((file) => [basename(file, EXTENSION), file]))
  if (byName.size < files.length)
    throw new Failure('simulator', 'two scenario files have the same base name', 'rename one of the files')
  return byName
}

/**
 * Loads `source`: the name of a built-in scenario, or the path of a module whose default export is a scenario. The
 * suffix `@file` or `@postgres` replaces the scenario's `stores`.
 * Without PGlite, a built-in scenario for both stores gets `@file`.
 */
export async function loadScenario(source: string): Promise<NamedScenario> {
  const store = STORE_KINDS.find((kind) => source.endsWith(`@${kind}`))
  const scenario = await loadScenarioFile(store ? source.slice(0, source.lastIndexOf('@')) : source)
  if (store) return restrictToStore(scenario, store)
  const hasBothStores = !isPath(source) && scenario.stores?.length === STORE_KINDS.length
  return hasBothStores && !isDatabaseEngineInstalled() ? restrictToStore(scenario, 'file') : scenario
}

const isPath = (source: string): boolean => /[/.]/.test(source)

const restrictToStore = (scenario: NamedScenario, store: StoreKind): NamedScenario => ({
  ...scenario,
  stores: [store],
  name: `${scenario.name}@${store}`,
  source: `${scenario.source}@${store}`,
})

async function loadScenarioFile(source: string): Promise<NamedScenario> {
  const builtIn = listBuiltInScenarios()
  const file = isPath(source) ? resolve(source) : builtIn.get(source)
  if (!file)
    throw new Failure('usage', `scenario "${source}" does not exist`, buildSuggestionHint(source, [...builtIn.keys()]))
  if (!existsSync(file)) throw new Failure('usage', `scenario file ${source} does not exist`, 'check the path')

  const loaded = (await importScenario(file)).default
  const [issue] = scenarioSchema.safeParse(loaded).error?.issues ?? []
  if (issue) {
    const cause = `${source} is not a scenario: ${issue.path.join('.') || 'its default export'}: ${issue.message}`
    throw new Failure('usage', cause, 'write `export default scenario({ guarantee, run })`')
  }
  return { ...loaded, name: basename(file, extname(file)), source }
}

async function importScenario(file: string) {
  try {
    return await import(pathToFileURL(file).href)
  } catch (error) {
    const [cause] = String((error as Error).message).split('\n')
    throw new Failure(
      'usage',
      `${file} cannot be loaded: ${cause}`,
      'it must be an ES module: .mjs, .mts, or in a package of "type": "module"',
    )
  }
}
