import { formatList } from '../../factory/policy/format.ts'
import type { AccountState } from '../../protocol/account.ts'
import { describeBudgetLimits } from '../../protocol/budget-format.ts'
import { formatMoney, formatPlural } from '../../protocol/format.ts'
import { formatWorkItem } from '../format.ts'
import { type Action, getPausedRepository } from '../state/actions.ts'

interface ActionDescription {
  /** The label of the confirm button, and the first word of the dialog's title. */
  verb: string
  subject: string
  consequence: string
  /** Completes "`subject` …" after the action has succeeded. */
  result: string
  isDestructive?: boolean
}

const ACCOUNT_DESCRIPTIONS: Record<AccountState, Omit<ActionDescription, 'subject'>> = {
  enabled: { verb: 'Enable', consequence: 'New agents can use it from now on.', result: 'is enabled' },
  draining: {
    verb: 'Drain',
    consequence: 'No new agent gets this account. Running agents keep it until they end.',
    result: 'is draining',
  },
  disabled: {
    verb: 'Disable',
    consequence:
      'It accepts no new request. Running agents fail over if their policy allows it, and otherwise get 503.',
    result: 'is disabled',
    isDestructive: true,
  },
}

export const getAccountVerb = (state: AccountState): string => ACCOUNT_DESCRIPTIONS[state].verb

const formatRepositories = (repos: 'all' | string[]) => (repos === 'all' ? 'every repository' : formatList(repos))

export function describeAction(action: Action): ActionDescription {
  switch (action.kind) {
    case 'arm':
      return {
        verb: 'Arm',
        subject: `the canary for ${action.repo}`,
        consequence:
          'From the next run on, policy binds its agents that use the gateway. Running agents keep their keys.',
        result: 'is armed',
      }
    case 'disarm':
      return {
        verb: 'Disarm',
        subject: 'the canary',
        consequence: 'Running agents keep their keys.',
        result: 'is disarmed',
      }
    case 'enable':
      return {
        verb: 'Enforce',
        subject: `policy in ${formatRepositories(action.repos)}`,
        consequence: `From the next run on, policy binds the agents there${action.repos === 'all' ? ', and in repositories added later' : ''}. Running agents keep their keys.`,
        result: 'is enforced',
      }
    case 'disable':
      return {
        verb: 'Stop enforcing',
        subject: `policy in ${formatRepositories(action.repos)}`,
        consequence: `The policies stay saved, and are only observed.${action.repos === 'all' ? ' The canary is disarmed too.' : ''} Running agents keep their keys.`,
        result: 'is no longer enforced',
        isDestructive: true,
      }
    case 'stop-agent': {
      const { principal_id, repo, repo_slug, total_cost_usd, request_count } = action.lease
      const usage =
        total_cost_usd === null
          ? ''
          : `It has spent ${formatMoney(total_cost_usd)} on ${formatPlural(request_count ?? 0, 'request')}. `
      return {
        verb: 'Stop',
        subject: [`the ${principal_id} agent in ${repo ?? repo_slug}`, formatWorkItem(action.lease)].join(' ').trim(),
        consequence: `${usage}Its key is revoked and its open requests are reset. This cannot be undone.`,
        result: 'was stopped',
        isDestructive: true,
      }
    }
    case 'set-account-state':
      return { ...ACCOUNT_DESCRIPTIONS[action.state], subject: `the account ${action.account.account_id}` }
    case 'pause':
      return {
        verb: 'Pause',
        subject: `all spend in ${action.repo}`,
        consequence: `This adds the budget ${action.budgetId} with a limit of $0. New agents and requests are refused until you resume; responses in progress finish.`,
        result: 'is paused',
        isDestructive: true,
      }
    case 'remove-budget': {
      const { budget } = action
      const pausedRepo = getPausedRepository(budget)
      if (pausedRepo)
        return {
          verb: 'Resume',
          subject: `spend in ${pausedRepo}`,
          consequence: `This removes the budget ${budget.id}. Other budgets still apply.`,
          result: 'is resumed',
        }
      return {
        verb: 'Remove',
        subject: `the budget ${budget.id}`,
        consequence: `Its limit of ${describeBudgetLimits(budget)} ends with the next request.`,
        result: 'was removed',
        isDestructive: true,
      }
    }
  }
}
