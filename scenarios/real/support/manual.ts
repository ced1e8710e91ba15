// Runs shell commands from the manual verbatim, against mock providers.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect } from 'vitest'
import { readCodeBlocks } from '../../manual/_markdown.ts'
import { buildNginxConfig } from './fleet.ts'
import { createTempDirectory, getHfroutePath, startProgram } from './hfroute.ts'
import { resolveProgram } from './postgres.ts'

// The manual uses the default ports, so a script gets a network namespace that has only loopback. The PID namespace
// terminates every process when the script exits.
const SANDBOX = ['unshare', '--map-root-user', '--net', '--pid', '--fork', '--kill-child', '--mount-proc']

// Sends one request if it is pointed at the gateway. A direct spawn sends nothing.
const MOCK_AGENT = `#!/bin/sh
model=\${ANTHROPIC_MODEL:-claude-opus-5-6}
while [ $# -gt 0 ]; do [ "$1" = --model ] && model=$2; shift; done
case $ANTHROPIC_AUTH_TOKEN in hfgw_*) ;; *) echo "direct agent on $model"; exit 0 ;; esac
exec curl --silent --fail --output /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "authorization: Bearer $ANTHROPIC_AUTH_TOKEN" \\
  -H 'content-type: application/json' -d '{"model": "'"$model"'", "max_tokens": 100, "messages": []}'
`

const PREAMBLE = `
  exec 2>&1
  ip link set lo up
  touch requests.jsonl
  node ${join(import.meta.dirname, 'spawn-provider.ts')} requests.jsonl > urls.json &
  until [ -s urls.json ]; do sleep 0.1; done
  export $(node -p 'Object.entries(require("./urls.json")).map(([name, url]) => "MOCK_" + name.toUpperCase() + "_URL=" + url).join(" ")')
`

/** Directs each account that `script` adds to a mock provider. */
export const addMockBaseUrl = (script: string, url = '$MOCK_ANTHROPIC_URL') =>
  script.replace(/hfroute account add .*/g, (command) => `${command} --base-url ${url}`)

/** Runs `script`, which ends with `hfroute serve`, as another terminal would, and waits until it listens. */
export const buildServeCommand = (script: string) => `
  rm -f server.log
  (${script.replace('hfroute serve', 'exec $&')}) > server.log 2>&1 &
  server_pid=$!
  until grep -qs 'console listening' server.log; do kill -0 $server_pid || { cat server.log; exit 1; }; sleep 0.1; done`

export const STOP_SERVER = 'kill $server_pid; wait $server_pid'

/** The first terminal of the quickstart. Only that terminal has the provider key. */
export const START_QUICKSTART_SERVER = buildServeCommand(
  `export ANTHROPIC_API_KEY=anthropic-key\n${addMockBaseUrl(readCodeBlocks('docs/quickstart.md', 'sh')[0])}`,
)

/** Starts PostgreSQL on its default port. It refuses to run as root, so it gets a nested user namespace. */
export const buildPostgresCommand = () => `
  export USER=hfroute PGUSER=hfroute PGHOST=127.0.0.1
  unshare --map-user=65534 sh -ec '
    ${resolveProgram('initdb')} -D database -U hfroute -A trust -E UTF8 --no-sync
    ${resolveProgram('pg_ctl')} -D database -o "-k $PWD -c fsync=off" start' > database.log`

export const buildNginxCommand = (serverConfig: string) =>
  `cat > nginx.conf <<'END'\nuser root; ${buildNginxConfig(serverConfig)}\nEND\nnginx -p . -e stderr -c nginx.conf`

function createBinDirectory(directory: string): string {
  const binDirectory = join(directory, 'bin')
  mkdirSync(binDirectory)
  writeFileSync(join(binDirectory, 'hfroute'), `#!/bin/sh\nexec node ${getHfroutePath()} "$@"\n`, { mode: 0o755 })
  writeFileSync(join(binDirectory, 'claude'), MOCK_AGENT, { mode: 0o755 })
  return binDirectory
}

/**
 * Runs `script` with bash in `directory`, and asserts that every command succeeds. `MOCK_<NAME>_URL` is the URL of each
 * mock provider. The default `binDirectory` has `hfroute` and a mock `claude`.
 */
export async function runInSandbox(
  script: string,
  { directory = createTempDirectory(), binDirectory = createBinDirectory(directory), env = {} } = {},
) {
  const PATH = `${binDirectory}:${dirname(process.execPath)}:/usr/bin:/bin:/usr/sbin:/sbin`
  const argv = [...SANDBOX, 'bash', '-eo', 'pipefail', '-c', PREAMBLE + script]
  const { code, stdout, stderr } = await startProgram(argv, { cwd: directory, env: { PATH, ...env } }).finished
  expect(code, stdout + stderr).toBe(0)
  const lines = readFileSync(join(directory, 'requests.jsonl'), 'utf8').split('\n').filter(Boolean)
  return { output: stdout, requests: lines.map((line) => JSON.parse(line)) }
}
