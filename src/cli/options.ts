import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { InvalidArgumentError, Option } from 'commander'
import { parseUsd } from '../protocol/format.ts'

export const createDataRootOption = () =>
  new Option(
    '--data-root <dir>',
    'directory of hfroute.json and the policies (default: HYDRAFLOW_DATA_ROOT or ~/.hydraflow)',
  )

export const createRepoOption = () =>
  new Option('--repo <owner/repo>', 'the repository; optional when only one is configured')

export const createJsonOption = () => new Option('--json', 'print JSON')

export const resolveDataRoot = (options: { dataRoot?: string }): string =>
  resolve(options.dataRoot || process.env.HYDRAFLOW_DATA_ROOT || join(homedir(), '.hydraflow'))

/** Returns a commander argument parser that accepts an integer from `min` to `max`. */
export const createIntegerParser =
  (min: number, max = Number.MAX_SAFE_INTEGER) =>
  (text: string): number => {
    const value = Number(text)
    if (/^\d+$/.test(text) && value >= min && value <= max) return value
    const bounds = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`
    throw new InvalidArgumentError(`Expected an integer ${bounds}.`)
  }

/** A commander argument parser for US dollars. */
export function parseUsdOption(text: string): number {
  const usd = parseUsd(text)
  if (usd !== null) return usd
  // An unquoted `$5` reaches the program as an empty string, and `$100` as `00`, which `parseUsd` rejects.
  throw new InvalidArgumentError("Expected an amount in US dollars, such as 2.50 or '$1,500' in single quotes.")
}

/** Collects a repeatable option whose values may also be separated by commas. */
export function collectValues(text: string, previousValues: string[] = []): string[] {
  const values = text.split(',').map((value) => value.trim())
  if (values.includes('')) throw new InvalidArgumentError('Expected one value, or several separated by commas.')
  return [...previousValues, ...values]
}

/** Formats `lines` as an example section for `command.addHelpText('after', …)`. */
export const formatExample = (...lines: string[]): string =>
  `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`
