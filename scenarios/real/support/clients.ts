// Installs the real clients into the user's cache directory. A client that is already on the machine is never used.
import { execFileSync } from 'node:child_process'
import { existsSync, globSync, mkdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, join } from 'node:path'

/** Installs `packageName` once, and returns the path of its first file that matches `pattern`. */
export function installPackageFile(packageName: string, version: string, pattern: string): string {
  const cacheDirectory = process.env.XDG_CACHE_HOME || join(homedir(), '.cache')
  const directory = join(cacheDirectory, 'hydraflow-routing', `${basename(packageName)}-${version}`)
  if (!existsSync(join(directory, 'installed'))) {
    mkdirSync(directory, { recursive: true })
    const flags = ['--prefix', directory, '--ignore-scripts', '--no-audit', '--no-fund']
    // The lock serializes test workers, and the second test of the marker skips an install that another has completed.
    const script = '[ -e installed ] || { npm install "$@" && touch installed; }'
    const installArgs = [...flags, `${packageName}@${version}`]
    execFileSync('flock', ['install.lock', 'sh', '-c', script, 'sh', ...installArgs], { cwd: directory })
  }
  const [path] = globSync(`node_modules/${pattern}`, { cwd: directory })
  if (!path) throw new Error(`${packageName} ${version} has no ${pattern} for this platform in ${directory}`)
  return join(directory, path)
}

export const installCodex = () => installPackageFile('@openai/codex', '0.182.0', '@openai/*/vendor/*/bin/codex')

export const installOpencode = () =>
  installPackageFile('opencode-ai', '1.19.6', `opencode-${process.platform}-${process.arch}/bin/opencode`)

export const installOpenAiSdk = () => installPackageFile('openai', '7.83.0', 'openai/index.mjs')
