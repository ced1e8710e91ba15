import { DATA_ROOT, REPO, type World } from '../../world/index.ts'

export const HOST = 'host'
export const OTHER_REPO = 'acme/other'
export const BALANCED = { kind: 'capability', value: 'balanced' } as const
export const AUDIT_PATH = `${DATA_ROOT}/host/enforcement-audit.jsonl`
export const SETTINGS_PATH = `${DATA_ROOT}/hfroute.json`

/** Lists `REPO` as a client repository, and `OTHER_REPO` as a personal one. */
export const configureTwoRepositories = ({ factory }: World): void =>
  factory.configure({ repos: { [REPO]: { gateway_repo_class: 'client' }, [OTHER_REPO]: {} } })

export const buildGuardrail = (action: object, match: object = { repo_classes: ['client'] }, id = 'client-limits') => ({
  id,
  guardrail: true,
  match,
  action,
})

/** Builds a policy that maps spawns with no model to the first of `models`, with the rest as fallbacks. */
export const buildDefaultModelPolicy = (
  id: string,
  match: object,
  [effective_model, ...fallback_models]: string[],
  action: object = {},
) => ({
  id,
  match: { model_requirements: [BALANCED], ...match },
  action: {
    requirement_map: [
      { requirement: BALANCED, effective_model, ...(fallback_models.length > 0 && { fallback_models }) },
    ],
    ...action,
  },
})

/** Gives the gateway and the factory the same accounts file. */
export function configureAccounts(
  { accounts, factory }: World,
  inputs: Parameters<World['accounts']['configure']>[0],
): void {
  accounts.configure(inputs)
  factory.host.files.write(`${DATA_ROOT}/accounts.json`, accounts.fileText)
  factory.configure({ gateway_accounts_file: 'accounts.json' })
}
