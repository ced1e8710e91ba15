import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { findSecret, redactText, redactValue } from './secrets.ts'

const buildFiller = (length) => 'Z'.repeat(length)

// The shortest match of each pattern, built at run time so that secret scanners do not flag this file.
const SHORTEST_SECRETS = [
  ['operator-token', `hfop_${buildFiller(20)}`],
  ['gateway-key', `hfgw_${buildFiller(20)}`],
  ['gateway-control-token', `hfgwctl_${buildFiller(20)}`],
  ['anthropic-key', `sk-ant-${buildFiller(20)}`],
  ['openai-key', `sk-${buildFiller(40)}`],
  ...['ghp_', 'gho_', 'ghu_', 'ghs_', 'ghr_', 'github_pat_'].map((prefix) => [
    'github-token',
    prefix + buildFiller(20),
  ]),
  ['aws-access-key', `AKIA${buildFiller(16)}`],
  ['aws-secret-key', `aws_secret_access_key = ${buildFiller(20)}`],
  ['slack-token', `xoxb-${buildFiller(20)}`],
  ['secret-assignment', `password = "${buildFiller(8)}"`],
  ['secret-assignment', `API_KEY: '${buildFiller(8)}'`],
]

test.each(SHORTEST_SECRETS)('own-tokens-are-detected, and others: %s', (label, secret) => {
  expect(findSecret(`see ${secret} here`)).toBe(label)
  expect(redactText(`see ${secret} here`)).toBe(`see [REDACTED:${label}] here`)
  expect(findSecret(secret.replace('Z', ''))).toBeNull()
})

test('a private key is redacted completely, even without an END line', () => {
  const [begin, end] = ['BEGIN', 'END'].map((word) => `-----${word} RSA PRIVATE KEY-----`)

  expect(redactText(`a ${begin}\nZZ\n${end} b`)).toBe('a [REDACTED:pem-private-key] b')
  expect(redactText(`a ${begin}\nZZ`)).toBe('a [REDACTED:pem-private-key]')
})

test.each(['claude-opus-4-8', 'task-that-has-a-rather-long-name-with-many-words-in-it', 'max_tokens: 12345678'])(
  '%s is not a secret',
  (text) => expect(findSecret(text)).toBeNull(),
)

test('decoded strings are scanned, not their JSON', () => {
  const quoted = { list: [`token="${buildFiller(8)}"`] }

  expect(findSecret(quoted)).toBe('secret-assignment')
  expect(redactValue(quoted)).toEqual({ list: ['[REDACTED:secret-assignment]'] })
  expect(findSecret({ token: 'a long plain value' })).toBeNull()
  expect(findSecret({ [`hfop_${buildFiller(20)}`]: 1 })).toBe('operator-token')
})

test('redaction removes every secret from any concatenation, and is idempotent', async () => {
  const fragment = fc.constantFrom(...SHORTEST_SECRETS.map(([, secret]) => secret), ' ', '"', "'", 'token=', 'a', '-')
  const property = fc.property(fc.array(fragment, { maxLength: 6 }), (fragments) => {
    const redacted = redactText(fragments.join(''))
    expect(redacted).not.toContain(buildFiller(8))
    expect(redactText(redacted)).toBe(redacted)
  })
  await fc.assert(property, { seed: 7, numRuns: 3000 })
})

// A quadratic scan of two megabytes would take many minutes and exceed the test timeout.
test.each(['token="', "token='a token=", 'sk-', 'ask-', '-----BEGIN ', 'secret_key     ', 'AKIA ', 'hfgw_ ', ' '])(
  'two megabytes of %j are scanned to the end',
  (fragment) => {
    const text = `${fragment.repeat(2_000_000 / fragment.length)}\n"'\nhfop_${buildFiller(20)}`

    expect(redactText(text)).not.toContain(buildFiller(20))
  },
)
