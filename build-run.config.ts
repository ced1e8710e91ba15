import { readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { join } from 'node:path'
import { type BuildOptions, build, type Plugin } from 'esbuild'

const YAML_BUNDLE = 'run-yaml.cjs'
const COMMON_OPTIONS: BuildOptions = { bundle: true, platform: 'node', target: 'node26', minifyWhitespace: true }

/** Importing a built-in module evaluates all of its lazy exports. This module's unused exports are tree-shaken. */
function generateBuiltinModule(path: string): string {
  const names = Object.keys(process.getBuiltinModule(path) ?? {}).filter((name) => /^[a-z]\w*$/i.test(name))
  return [
    `const builtin = process.getBuiltinModule('${path}')`,
    'export default builtin',
    ...names.map(
      (name) => `const $${name} = /* @__PURE__ */ (() => builtin.${name})(); export { $${name} as ${name} }`,
    ),
  ].join('\n')
}

const runAlone: Plugin = {
  name: 'run-alone',
  setup(bundle) {
    bundle.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
      const isGatewayOnly = importer.endsWith('node/network.ts') && path === './tracing.ts'
      if (kind === 'dynamic-import' && (isGatewayOnly || !path.startsWith('.'))) return { path, external: true }
      return isBuiltin(path) ? { path, namespace: 'built-in' } : undefined
    })
    bundle.onLoad({ filter: /./, namespace: 'built-in' }, ({ path }) => ({ contents: generateBuiltinModule(path) }))
    // Loading the 70 files of `yaml` would take a third of the startup time, and a spawn without YAML needs none.
    bundle.onLoad({ filter: /src\/io\/document\/yaml\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("url)('yaml')", `url)('./${YAML_BUNDLE}')`),
      loader: 'ts',
    }))
  },
}

/** Bundles `hfroute run` into `directory` as one module, `run.js`, which `src/cli/bin.ts` imports. */
export async function buildRunScript(directory: string): Promise<void> {
  await build({ ...COMMON_OPTIONS, entryPoints: ['yaml'], outfile: join(directory, YAML_BUNDLE), format: 'cjs' })
  await build({
    ...COMMON_OPTIONS,
    entryPoints: ['./src/cli/run-main.ts'],
    outfile: join(directory, 'run.js'),
    format: 'esm',
    plugins: [runAlone],
  })
}
