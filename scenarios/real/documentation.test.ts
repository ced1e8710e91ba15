// Runs the commands of the quickstart and the runbook verbatim, after a global install from the packed tarball.

import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { installClaudeCli } from './support/claude-cli.ts'
import { createTempDirectory, releaseResources } from './support/hfroute.ts'
import { buildNginxCommand, runInSandbox, START_QUICKSTART_SERVER } from './support/manual.ts'
import { packTarball, runExpectingSuccess } from './support/npm.ts'

afterAll(releaseResources)

test("the README's first agent uses only commands of the quickstart", () => {
  const quickstartLines = readCodeBlocks('docs/quickstart.md', 'sh').join('').split('\n')
  const readmeLines = readCodeBlocks('README.md', 'sh').join('').split('\n')
  const commands = readmeLines.filter((line) => line.includes('hfroute')).map((line) => line.replace(/ +#.*/, ''))
  expect(commands).toContain('hfroute serve')
  expect(quickstartLines).toEqual(expect.arrayContaining(commands))
})

test('a new user gets from an empty directory to a governed agent, and through the runbook', async () => {
  const [prefix, directory] = [createTempDirectory(), createTempDirectory()]
  await runExpectingSuccess(directory, 'npm', 'install', '--global', '--prefix', prefix, await packTarball())
  symlinkSync(installClaudeCli(), join(prefix, 'bin/claude'))
  const serverConfig = readCodeBlocks('docs/runbook.md', 'nginx')[0].replaceAll('/etc/hfroute', directory)

  const [, ...clientBlocks] = readCodeBlocks('docs/quickstart.md', 'sh')
  const script = `
    ${START_QUICKSTART_SERVER}
    ${clientBlocks.join('\n')}
    rm ~/.hydraflow/acme-project-x/routing/policies.json
    ${readCodeBlocks('docs/runbook.md', 'sh')
      .toSorted((left, right) => right.includes('repair') - left.includes('repair'))
      .join('\n')}

    openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=test -addext subjectAltName=IP:127.0.0.1 2> /dev/null
    ${buildNginxCommand(serverConfig)}
    sed -i '1a "gateway_base_url": "https://127.0.0.1:8443",' ~/.hydraflow/hfroute.json
    NODE_EXTRA_CA_CERTS=tls.crt hfroute run -- claude -p 'Over TLS.' --model sonnet`
  const env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' }
  const { output, requests } = await runInSandbox(script, { directory, env, binDirectory: join(prefix, 'bin') })

  expect(output).toMatch(
    /reply from anthropic.*claude-haiku-5-5 +1 .*exit 125.*No check failed.*Disarmed.*reply from anthropic/s,
  )
  expect(output).not.toMatch(/^warn /m)
  expect(output).toMatch(/model claude-opus-5-6 \| account anthropic .*cost \$0\.0116\n/)
  expect(output).toMatch(/model claude-haiku-5-5 .*rule explorers-on-haiku/)
  expect(requests.filter(({ model }) => model).map(({ model, credential }) => [model, credential])).toEqual([
    ['claude-opus-5-6', 'anthropic-key'],
    ['claude-haiku-5-5', 'anthropic-key'],
    ['claude-sonnet-5-6', 'anthropic-key'],
  ])
})
