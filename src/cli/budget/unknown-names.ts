import { expandAlias } from '../../factory/spawn/aliases.ts'
import type { Budget } from '../../protocol/budget.ts'
import { matchesGlob } from '../../protocol/glob.ts'
import type { PricesView } from '../../protocol/prices.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import { findNearestName } from '../../protocol/suggest.ts'
import type { AccountsView } from '../../protocol/views.ts'
import type { ControlPlane } from '../control-plane.ts'
import { printToStderr } from '../output.ts'

/** Warns of a pattern that matches no known account, repository or model: after a typo, the budget would limit nothing. */
export async function warnOfUnknownNames(controlPlane: ControlPlane, budgets: readonly Budget[]): Promise<void> {
  const hasAccountPatterns = budgets.some(({ match }) => match.account_ids.length > 0)
  const accounts = hasAccountPatterns ? (await controlPlane.read<AccountsView>('/control/v2/accounts')).accounts : []
  const accountIds = accounts.map(({ account_id }) => account_id)
  const hasModelPatterns = budgets.some(({ match }) => match.models.length > 0)
  const prices = hasModelPatterns ? (await controlPlane.read<PricesView>('/control/v3/prices')).models : []
  const modelIds = prices.map(({ model }) => model)
  const repos = Object.keys(controlPlane.settings.repos)
  const repoSpellings = [...repos, ...repos.map(toRepositorySlug)]

  for (const { id, match } of budgets) {
    const checkPatterns = (patterns: string[], names: string[], description: string) => {
      for (const pattern of patterns.filter((pattern) => !names.some((name) => matchesGlob(pattern, name)))) {
        const nearestName = findNearestName(pattern, names)
        printToStderr(
          `warning: in budget ${id}, ${pattern} matches no ${description}${nearestName ? `; did you mean ${nearestName}?` : ''}`,
        )
      }
    }
    checkPatterns(match.account_ids, accountIds, 'account of the gateway')
    if (repos.length > 0) checkPatterns(match.repo_ids, repoSpellings, 'repository in hfroute.json')
    for (const pattern of match.models) {
      const modelId = expandAlias(pattern, controlPlane.settings.model_aliases)
      if (modelId === pattern) checkPatterns([pattern], modelIds, 'model that has a rate')
      else printToStderr(`warning: in budget ${id}, the alias ${pattern} matches no request; use its id, ${modelId}`)
    }
  }
}
