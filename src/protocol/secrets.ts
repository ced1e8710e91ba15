const SECRET_PATTERNS: ReadonlyArray<readonly [label: string, pattern: RegExp]> = [
  ['pem-private-key', /-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,32}PRIVATE KEY-----|$)/g],
  ['gateway-control-token', /hfgwctl_[\w-]{20,}/g],
  ['gateway-key', /hfgw_[\w.-]{20,}/g],
  ['operator-token', /hfop_[\w-]{20,}/g],
  ['anthropic-key', /sk-ant-[\w-]{20,}/g],
  // Hyphens are allowed only where `sk-` starts a word; otherwise a long name such as `task-…` would match.
  ['openai-key', /(?<![a-zA-Z])sk-[\w-]{40,}|sk-[a-zA-Z0-9]{40,}/g],
  ['github-token', /(?:gh[pousr]_|github_pat_)\w{20,}/g],
  ['aws-access-key', /AKIA[0-9A-Z]{16,}/g],
  ['aws-secret-key', /(?:aws_secret|secret_access|secret)_(?:access_)?key["']?\s{0,8}[=:]\s{0,8}["']?[\w/+=]{20,}/gi],
  ['slack-token', /xox[a-z]-[\w-]{20,}/g],
  ['secret-assignment', /(?:secret|password|token|api_key)["']?\s{0,8}[=:]\s{0,8}(?:"[^"]{8,}"|'[^']{8,}')/gi],
]

// Fast path: most text contains no secret, which one pass can determine.
const ANY_SECRET_PATTERN = new RegExp(SECRET_PATTERNS.map(([, pattern]) => pattern.source).join('|'), 'i')

const MAX_PREFIX_LENGTH = 48

export const REDACTION_PREFIX = '[REDACTED:'

/**
 * Returns the label of the first secret pattern that matches a string or key in `value`, or null. Never returns the
 * matched text.
 */
export function findSecret(value: unknown): string | null {
  if (typeof value === 'string') {
    if (!ANY_SECRET_PATTERN.test(value)) return null
    return SECRET_PATTERNS.find(([, pattern]) => value.search(pattern) >= 0)?.[0] ?? null
  }
  if (typeof value !== 'object' || value === null) return null
  for (const [key, member] of Object.entries(value)) {
    const label = findSecret(key) ?? findSecret(member)
    if (label) return label
  }
  return null
}

/**
 * Finds all matches in the original `text`, because replacing one first could remove the start of an overlapping match.
 */
export function redactText(text: string): string {
  if (!ANY_SECRET_PATTERN.test(text)) return text
  const spans = SECRET_PATTERNS.flatMap(([label, pattern]) => findMatchSpans(text, label, pattern))
  let redacted = ''
  let copiedOffset = 0
  for (const { start, end, label } of spans.sort((left, right) => left.start - right.start)) {
    if (start >= copiedOffset) redacted += `${text.slice(copiedOffset, start)}${REDACTION_PREFIX}${label}]`
    copiedOffset = Math.max(copiedOffset, end)
  }
  return redacted + text.slice(copiedOffset)
}

function findMatchSpans(text: string, label: string, pattern: RegExp) {
  const spans: Array<{ start: number; end: number; label: string }> = []
  const search = new RegExp(pattern)
  for (let match = search.exec(text); match; match = search.exec(text)) {
    spans.push({ start: match.index, end: search.lastIndex, label })
    // The next match may overlap the end of this one. Moving back more than `MAX_PREFIX_LENGTH` would make the search
    // quadratic.
    search.lastIndex = Math.max(match.index + 1, search.lastIndex - MAX_PREFIX_LENGTH)
  }
  return spans
}

/**
 * Redacts each string in `value`. In serialized JSON, escapes could hide a secret and a match could span JSON syntax.
 */
export function redactValue<Value>(value: Value): Value {
  if (typeof value === 'string') return redactText(value) as Value
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(redactValue) as Value
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, redactValue(member)])) as Value
}
