import assert from 'node:assert/strict'
import { type RunOptions, SpawnRefused } from '../../src/factory/spawn/spawner.ts'
import { scenario } from '../../world/index.ts'
import { FACTORY_ACCOUNTS_PATH, shareAccounts, trySpawn } from './_support.ts'

const VIA_GATEWAY = { provider: 'gateway' } as const

export default scenario({
  guarantee:
    'A gateway spawn is leased an account that serves its repository, model and API, or is refused before launch.',
  seeds: 1,
  async run(world) {
    const { factory, gateway, agents, choose } = world
    let leasedApi = ''
    agents.behave(async () => {
      leasedApi = (await gateway.leases())[0]?.api ?? ''
      return 0
    })
    async function describeSpawn(commandLine: string, options: Partial<RunOptions> = {}): Promise<string> {
      const launchCount = agents.launched.length
      const result = await trySpawn(world, 'agentic', { argv: commandLine.split(' '), ...options })
      if (!(result instanceof SpawnRefused))
        return result.route.account ? `${result.route.account} ${leasedApi}` : 'direct'
      assert.equal(agents.launched.length, launchCount)
      return `refused ${result.reason}`
    }
    if (choose.each('armed', [false, true])) await factory.arm()

    assert.equal(await describeSpawn('codex exec -m gpt-5'), 'direct')
    assert.equal(await describeSpawn('codex exec -m gpt-5', VIA_GATEWAY), 'refused no-eligible-account')
    assert.equal(
      await describeSpawn('codex exec', { provider: 'zai', env: { ZAI_API_KEY: 'k' } }),
      'refused provider-needs-claude-code',
    )

    await shareAccounts(world, [
      { id: 'other-team', repo_ids: ['other/*'] },
      { id: 'haiku', models: ['claude-haiku-*'] },
      { id: 'main' },
      { id: 'openai', provider: 'openai' },
      { id: 'local', provider: 'vllm', apis: ['openai-chat'], models: ['qwen/*'] },
    ])
    const cases: Array<[commandLine: string, options: Partial<RunOptions>, expected: string]> = [
      ['claude', {}, 'main anthropic-messages'],
      ['claude --model haiku', {}, 'haiku anthropic-messages'],
      ['claude --model gpt-5', {}, 'refused no-eligible-account'],
      ['codex exec', {}, 'openai openai-responses'],
      ['codex exec', { creditFailover: true }, 'openai openai-responses'],
      ['codex exec -m qwen/coder', {}, 'refused no-eligible-account'],
      ['codex exec --oss', {}, 'refused option-bypasses-gateway'],
      ['nice codex exec', {}, 'direct'],
      ['nice codex exec', { harness: 'codex' }, 'openai openai-responses'],
      ['opencode run', {}, 'main anthropic-messages'],
      ['opencode run -m openai/gpt-5', {}, 'openai openai-responses'],
      ['opencode run -m openai/gpt-5', { api: 'openai-chat' }, 'openai openai-chat'],
      ['opencode run -m vllm/qwen/coder', {}, 'local openai-chat'],
      ['agent --model gpt-5', VIA_GATEWAY, 'openai openai-chat'],
      ['agent --model gpt-5', { ...VIA_GATEWAY, api: 'openai-responses' }, 'openai openai-responses'],
    ]
    for (const [commandLine, options, expected] of cases)
      assert.equal(`${commandLine}: ${await describeSpawn(commandLine, options)}`, `${commandLine}: ${expected}`)

    const invalidEnv = { OPENCODE_CONFIG_CONTENT: '{"permission":' }
    await assert.rejects(factory.spawn({ argv: ['opencode'], env: invalidEnv }), /OPENCODE_CONFIG_CONTENT/)
    factory.host.files.write(FACTORY_ACCOUNTS_PATH, '{"accounts": [')
    assert.equal(await describeSpawn('claude'), 'refused settings-unreadable')
    assert.deepEqual(await gateway.leases(), [])
  },
})
