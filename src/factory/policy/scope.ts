import type { Env } from '../../ports.ts'
import { getLegacyAccountId, LEGACY_PROVIDERS } from '../../protocol/model.ts'
import { claudeCodeHarness } from '../harnesses/claude-code.ts'
import type { RepoSettings, Settings } from '../settings/schema.ts'
import type { RouteScope } from './context.ts'
import type { Account } from './schema.ts'

const accountsBySettings = new WeakMap<Settings, Account[]>()

/** Lists the file's accounts, then one legacy account per provider, which is `configured` if `gateway_accounts` has it. */
export const listAccounts = (settings: Settings): Account[] =>
  accountsBySettings.getOrInsertComputed(settings, () => [
    ...settings.accounts.map(
      ({ id, provider, repo_ids, models, apis }, rank): Account => ({
        account_id: id,
        provider_binding: provider,
        configured: true,
        administrative_state: 'enabled',
        rank,
        repo_ids: [...repo_ids],
        models: [...models],
        apis: [...apis],
      }),
    ),
    ...LEGACY_PROVIDERS.map(
      (provider): Account => ({
        account_id: getLegacyAccountId(provider),
        provider_binding: provider,
        configured: settings.gateway_accounts.includes(provider),
        administrative_state: 'enabled',
      }),
    ),
  ])

/** Returns the scope for the matrix and for previews. Aliases expand as they do for Claude Code under `env`. */
export const getRouteScope = (
  settings: Settings,
  repo: Pick<RepoSettings, 'name' | 'gateway_repo_class'>,
  env: Env = {},
): RouteScope => ({
  repo: repo.name,
  repoClass: repo.gateway_repo_class,
  accounts: listAccounts(settings),
  expandModel: (model) => claudeCodeHarness.expandModel(model, env, settings.model_aliases),
})
