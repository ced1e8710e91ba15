import { type Account, createLegacyAccount, listEligibleAccounts } from '../../protocol/account.ts'
import type { ApiName } from '../../protocol/api.ts'
import { LEGACY_PROVIDERS } from '../../protocol/model.ts'
import { getHarness, getHarnessName, type HarnessSelection, listSpawnApis } from '../harnesses/registry.ts'
import { DEFAULT_MODEL_ALIASES, type Settings } from '../settings/schema.ts'
import type { SpawnHost } from './host.ts'

const LEGACY_ACCOUNT_LIST = LEGACY_PROVIDERS.map(createLegacyAccount)

/**
 * Lists the accounts that a gateway spawn may use, in order. Without an accounts file these are both legacy accounts,
 * because `gateway_accounts` then restricts only policy.
 */
export const listGatewayAccounts = ({ accounts, gateway_accounts, gateway_accounts_file }: Settings): Account[] => [
  ...accounts,
  ...LEGACY_ACCOUNT_LIST.filter(
    ({ provider }) => !gateway_accounts_file || gateway_accounts.some((name) => name === provider),
  ),
]

/** Returns the API that the spawn uses on `account`, or undefined if they have none in common. */
export const findCommonApi = (selection: HarnessSelection, account: Account): ApiName | undefined =>
  listSpawnApis(selection).find((api) => account.apis.includes(api))

/** Returns the concrete model that selects the account of an unenforced spawn whose command line is `argv`. */
export function getUnboundModel(selection: HarnessSelection, { settings, env }: SpawnHost, argv: readonly string[]) {
  const harness = getHarness(selection)
  const model = harness.getRequestedModel(argv)
  const configuredModel = harness.expandModel(model, env, settings.model_aliases)
  // A program that resolves an alias by itself ignores `model_aliases`.
  const usesDefaultAliases = !settings.gateway_accounts_file || harness.canResolveModel(model, configuredModel)
  return usesDefaultAliases ? harness.expandModel(model, env, DEFAULT_MODEL_ALIASES) : configuredModel
}

/** Returns the first account that can serve an unenforced gateway spawn, or undefined. */
export function findGatewayAccount(
  selection: HarnessSelection,
  host: SpawnHost,
  argv: readonly string[],
): Account | undefined {
  const { settings, repo, env } = host
  const accounts = listGatewayAccounts(settings).filter((account) => findCommonApi(selection, account))
  const [account] = listEligibleAccounts(accounts, { repo: repo.name, model: getUnboundModel(selection, host, argv) })
  if (account || getHarnessName(selection) !== 'generic') return account
  // An unknown program that names no model may select one by itself.
  const isModelUnknown = getHarness(selection).getExpectedModel(argv, env, settings.model_aliases) === null
  return isModelUnknown ? listEligibleAccounts(accounts, { repo: repo.name })[0] : undefined
}
