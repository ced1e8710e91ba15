import { expect, test } from 'vitest'
import { parseSettings } from '../settings/file.ts'
import { getEnforcementMode } from './mode.ts'
import { applyEnforcementChange } from './switches.ts'

const REPOS = ['acme/api', 'acme/web', 'client/app']
const parseList = (list) =>
  parseSettings('hfroute.json', `{"repos": {},\n"gateway_enforced_repos": ${JSON.stringify(list)}}`)

test.each([
  [['*'], ['acme/api'], ['acme/web', 'client/app']],
  [['acme/*', 'client/*'], ['acme/api'], ['acme/web', 'client/*']],
  [['acme/api', 'acme/web', 'client/app'], ['acme/*'], ['client/app']],
  [['acme/*', 'acme/api'], ['acme/*'], []],
  [['gone/*', 'acme/api'], ['gone/*'], ['acme/api']],
  [['acme/*'], ['client/app'], ['acme/*']],
])('the list %j without %j is %j', (gateway_enforced_repos, repos, expected) => {
  const values = applyEnforcementChange({ gateway_enforced_repos }, { action: 'disable', repos }, () => REPOS)

  expect(values).toEqual({ gateway_enforced_repos: expected })
})

test.each([' Acme/API ', 'git@github.com:acme/api.git', 'https://github.com/acme/api', 'ACME/*', '*', 'acme/a?i'])(
  'the entry %j enforces acme/api',
  (entry) => {
    expect(getEnforcementMode(parseList([entry]), 'acme/api')).toBe('enforced')
  },
)

test.each([[['acme-api']], [['']], [['acme/api, acme/web']], ['acme/api']])(
  'the list %j is an error with its line',
  (list) => {
    expect(() => parseList(list)).toThrow(/^hfroute\.json:2: gateway_enforced_repos/)
  },
)
