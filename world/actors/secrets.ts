/** Fake credentials. The `no-secret-leaks` invariant checks where they appear. */
export const CONTROL_TOKEN = `hfgwctl_${'simulated-control-token'.padEnd(43, '0')}`
export const OPERATOR_TOKEN = `hfop_${'simulated-operator-token'.padEnd(43, '0')}`
export const DATABASE_PASSWORD = 'simulated-database-password'
export const READ_TOKEN = 'simulated-read-token'.padEnd(43, '0')
export const PROVIDER_KEYS = { anthropic: 'simulated-anthropic-key', 'zai-harness': 'simulated-zai-key' } as const

/** The prompt of every default request, so that `no-secret-leaks` also detects a leaked prompt. */
export const PROMPT = 'simulated-private-prompt'

export const ACCOUNT_KEY_PATTERN = /simulated-account-key-\d+-([\w.-]+)/g

/** The key of an account in the accounts file. Each rotation increments `generation`. */
export const getAccountKey = (accountId: string, generation = 1): string =>
  `simulated-account-key-${generation}-${accountId}`

/** Returns the id of each account whose key appears in `text`. */
export const findKeyOwners = (text: string): string[] => [
  ...Object.entries(PROVIDER_KEYS).flatMap(([provider, key]) => (text.includes(key) ? `legacy-${provider}` : [])),
  ...text.matchAll(ACCOUNT_KEY_PATTERN).map(([, accountId]) => accountId as string),
]
