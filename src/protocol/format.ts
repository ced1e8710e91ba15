// Number formatting for the CLI, receipts and the console. It avoids `Intl`, whose initialization would add to the
// startup time of `hfroute run`.

const groupThousands = (text: string): string =>
  text.replace(/\d+/, (digits) => digits.replace(/\B(?=(?:\d{3})+$)/g, ','))

export const formatCount = (count: number): string => groupThousands(count.toFixed(0))

export const formatPlural = (count: number, singular: string, plural = `${singular}s`): string =>
  `${formatCount(count)} ${count === 1 ? singular : plural}`

/** By default uses four decimal places below $0.10, because one request often costs less than a cent, and else two. */
export const formatMoney = (usd: number, fractionDigits = usd > 0 && usd < 0.1 ? 4 : 2): string =>
  `${usd < 0 ? '-' : ''}$${groupThousands(Math.abs(usd).toFixed(fractionDigits))}`

/** Always uses four decimal places, so that a column of costs aligns on the decimal point. */
export const formatExactMoney = (usd: number): string => formatMoney(usd, 4)

/** Formats a total and marks its estimated part, as in `$1.20 ($0.30 estimated)`. */
export function formatTotalCost(
  { total_cost_usd, estimated_cost_usd }: { total_cost_usd: number; estimated_cost_usd: number },
  formatAmount: (usd: number) => string = formatMoney,
): string {
  if (estimated_cost_usd === 0) return formatAmount(total_cost_usd)
  const estimatedPart = estimated_cost_usd === total_cost_usd ? '' : `${formatAmount(estimated_cost_usd)} `
  return `${formatAmount(total_cost_usd)} (${estimatedPart}estimated)`
}

/** Parses a typed amount such as `2.50` or `$1,500`. Returns null for any other text, such as the ambiguous `1,5`. */
export function parseUsd(text: string): number | null {
  const digits = /^\$?((?:[1-9]\d{0,2}(?:,\d{3})+|0|[1-9]\d*)(?:\.\d+)?|\.\d+)$/.exec(text.trim())?.[1]
  return digits ? Number(digits.replaceAll(',', '')) : null
}

export const formatOptionalMoney = (usd: number | null): string => (usd === null ? '-' : formatMoney(usd))
