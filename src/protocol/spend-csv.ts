import { COUNT_FIELDS, type Spend } from './spend.ts'
import { escapeControlCharacters } from './text.ts'

const MONTH_PATTERN = /(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|y|ust|t|(?:t?em|o)?ber)?/

/** Lower-case text that a spreadsheet converts to a number, a date, a Boolean or an error value. */
const CONVERTIBLE_TEXT_PATTERN = new RegExp(
  `^(?:(?=.*\\d)(?:[\\d\\s.,/:%$€()e+-]|${MONTH_PATTERN.source})+|true|false|#[a-z].*)$`,
)

/**
 * Formats `text` as a field that a spreadsheet keeps as text, by prefixing an apostrophe where it would not. A formula
 * is also escaped after a semicolon, which spreadsheets in many locales treat as a separator.
 */
export function formatCsvText(text: string): string {
  const escaped = escapeControlCharacters(text).replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'")
  const guarded = CONVERTIBLE_TEXT_PATTERN.test(escaped.trim().toLowerCase()) ? `'${escaped}` : escaped
  return /^[\w./#:-]*$/.test(guarded) ? guarded : `"${guarded.replaceAll('"', '""')}"`
}

const formatCsvAmount = (usd: number): string => usd.toFixed(10).replace(/\.?0+$/, '')

/** Returns the CSV lines of a report, for `hfroute spend --csv` and the console's export. */
export const formatSpendCsv = ({ query, groups }: Spend): string[] => [
  [query.by, ...COUNT_FIELDS, 'cost_usd', 'estimated_cost_usd', 'total_cost_usd'].join(),
  ...groups.map((group) =>
    [
      query.by === 'day' ? group.key : formatCsvText(group.key ?? ''),
      ...COUNT_FIELDS.map((field) => group[field]),
      // A group with only unpriced requests has no exact cost, which is not a cost of zero.
      group.unpriced > 0 && group.cost_usd === 0 ? '' : formatCsvAmount(group.cost_usd),
      formatCsvAmount(group.estimated_cost_usd),
      formatCsvAmount(group.total_cost_usd),
    ].join(),
  ),
]
