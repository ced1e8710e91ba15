import assert from 'node:assert/strict'
import { runDiagnostics } from '../../src/factory/doctor/diagnostics.ts'
import { ACCOUNTS_PATH, buildPinPolicy, DATA_ROOT, OPERATOR_TOKEN, REPO, scenario } from '../../world/index.ts'
import { RATE_LIMITED } from '../accounts/_support.ts'
import { FACTORY_ACCOUNTS_PATH, shareAccounts } from './_support.ts'

export default scenario({
  guarantee: 'doctor passes a sound set-up, and names each problem of its accounts, budgets, prices and tokens.',
  seeds: 1,
  async run(world) {
    const { factory, gateway, accounts, choose } = world
    const responses = await shareAccounts(world, [{ id: 'main' }, { id: 'backup' }])
    const setBudget = (body: object) =>
      gateway.send(OPERATOR_TOKEN, { method: 'PUT', path: '/control/v3/budgets/monthly', body })
    const editFactoryCopy = (edit: (entries: object[]) => object[]) =>
      factory.host.files.write(
        FACTORY_ACCOUNTS_PATH,
        JSON.stringify({ accounts: edit(JSON.parse(accounts.fileText).accounts) }),
      )
    await setBudget({ limit_usd: 100 })

    const problems: Record<string, [cause: () => unknown, expected: RegExp]> = {
      none: [() => {}, /^$/],
      'extra account': [
        () => editFactoryCopy((entries) => entries.slice(1)),
        /^warn accounts file: only the gateway has main$/,
      ],
      'missing account': [
        () => editFactoryCopy((entries) => [...entries, { ...entries[0], id: 'new' }]),
        /^warn accounts file: the gateway lacks new$/,
      ],
      order: [() => editFactoryCopy((entries) => entries.toReversed()), /^warn accounts file: .*another order$/],
      field: [
        () => editFactoryCopy(([first, ...rest]) => [{ ...first, repo_ids: ['acme/*'] }, ...rest]),
        /^warn accounts file: main has another repo_ids on the gateway$/,
      ],
      reload: [
        () => {
          gateway.host.files.write(ACCOUNTS_PATH, '{"acounts": []}')
          return gateway.reload()
        },
        /^warn reload accounts: .*accounts.json:1: acounts is not a known key$/,
      ],
      disabled: [
        () => Promise.all([accounts.setState('main', 'disabled'), accounts.setState('backup', 'draining')]),
        /^warn account main: is disabled\nwarn account backup: is draining\nfail accounts: no account can take a spawn$/,
      ],
      'rate limit': [
        async () => {
          responses.main = RATE_LIMITED
          for (let count = 0; count < 3; count++) await factory.spawn()
        },
        /^warn account main: is degraded: 3 .*rate limited \(429\)[^\n]*$/,
      ],
      'no budget': [() => setBudget({ limit_usd: 1, action: 'warn' }), /^warn budgets: no budget limits spend$/],
      exhausted: [() => setBudget({ limit_usd: 0 }), /^warn budgets: exhausted.*monthly$/],
      'unpriced models': [
        async () => {
          factory.configure({ model_aliases: { next: 'claude-next-a' } })
          await factory.save(buildPinPolicy('new', 'claude-next-b'))
          await factory.spawn({ argv: ['claude', '--model', 'claude-next-c'] })
        },
        /^warn prices: .*-a \(alias next\), .*-b \(policy new\), .*-c \(last week's ledger\)$/,
      ],
      'operator token': [
        () => gateway.start({ GATEWAY_OPERATOR_TOKEN: '' }),
        /^warn operator token: .*does not accept it[^\n]*$/,
      ],
      'inert bypass rule': [
        () => factory.save({ id: 'strict', match: { repo_ids: [REPO] }, action: { forbid_direct_bypass: true } }),
        /^warn switches: forbid_direct_bypass in strict has no effect[^\n]*$/,
      ],
    }
    const [causeProblem, expectedPattern] = problems[choose.each('problem', Object.keys(problems))] ?? assert.fail()
    await causeProblem()

    const checks = await factory.host.run((ports) => runDiagnostics({ dataRoot: DATA_ROOT, env: factory.env, ports }))
    // The world's gateway has no TLS, which is a warning.
    const lines = checks
      .filter(({ name, status }) => status !== 'ok' && name !== 'gateway')
      .map((check) => `${check.status} ${check.name}: ${check.detail}`)
    assert.match(lines.join('\n'), expectedPattern)
    gateway.host.files.write(ACCOUNTS_PATH, accounts.fileText)
  },
})
