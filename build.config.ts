// Builds into dist/, or into the folder given: the library and scenarios file by file, the console, and a bundled CLI.
import { execFileSync } from 'node:child_process'
import { chmodSync, rmSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { build, type Plugin } from 'esbuild'
import { build as buildConsole } from 'vite'
import { buildRunScript } from './build-run.config.ts'

const outDir = resolve(process.argv[2] ?? 'dist')

// `sim` and `demo` must share their modules with scenario files, and every module must share one `Failure` class.
const UNBUNDLED = /^src\/(?:cli\/sim\/|cli\/demo\.ts|protocol\/failure\.ts)/
// Loading these file by file would take longer than all the rest of `hfroute run`.
const BUNDLED_PACKAGES = /^(?:zod|commander|yaml)(?:\/|$)/

const keepOut: Plugin = {
  name: 'keep-out',
  setup(bundle) {
    bundle.onResolve({ filter: /./ }, ({ path, resolveDir }) => {
      if (!path.startsWith('.')) return BUNDLED_PACKAGES.test(path) ? undefined : { path, external: true }
      const file = relative('.', resolve(resolveDir, path))
      return UNBUNDLED.test(file) ? { path: `../${file.replace(/\.ts$/, '.js')}`, external: true } : undefined
    })
  },
}

rmSync(outDir, { recursive: true, force: true })
execFileSync('node_modules/.bin/tsc', ['--project', 'tsconfig.build.json', '--outDir', outDir], { stdio: 'inherit' })
await build({
  entryPoints: { main: './src/cli/bin.ts' },
  outdir: join(outDir, 'cli'),
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  // The bundled CommonJS packages require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  plugins: [keepOut],
})
await buildRunScript(join(outDir, 'cli'))
chmodSync(join(outDir, 'cli/main.js'), 0o755)
// A test runner's own setting would ship React's development build.
process.env.NODE_ENV = 'production'
await buildConsole({ logLevel: 'warn', build: { outDir: join(outDir, 'console') } })
