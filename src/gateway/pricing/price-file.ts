import * as z from 'zod'
import { readTypedFile } from '../../io/document/read.ts'
import type { Disk } from '../../ports.ts'
import { Failure } from '../../protocol/failure.ts'
import { RATE_NAMES, type RateName } from '../../protocol/prices.ts'
import { normalizeName } from '../../protocol/text.ts'
import { findBuiltInRates, splitModelAndMode } from './catalog.ts'
import { PACKAGE_RATES, TABLE_DATE } from './package-rates.ts'
import { createPriceTable, type PriceTable } from './price-table.ts'

/** Far above any real rate, and low enough that no cost overflows. */
const MAX_RATE = 1_000_000
const FORMAT_HINT = 'it should look like {"models": {"my-model": {"input_mtok": 1.4, "output_mtok": 4.4}}}'

const rateSchema = z.number().min(0).max(MAX_RATE).optional()
const ratesSchema = z.strictObject(
  Object.fromEntries(RATE_NAMES.map((name) => [name, rateSchema])) as Record<RateName, typeof rateSchema>,
)

function hasBuiltInRates(id: string): boolean {
  const { model, mode } = splitModelAndMode(id)
  return PACKAGE_RATES.keys().some((catalogId) => findBuiltInRates(catalogId, model, mode, Date.parse(TABLE_DATE)))
}

const modelsSchema = z.record(z.string(), ratesSchema).check(({ value: models, issues }) => {
  const seenIds = new Set<string>()
  for (const [key, rates] of Object.entries(models)) {
    const id = normalizeName(key)
    const addIssue = (path: string[], message: string, hint: string) =>
      issues.push({ code: 'custom', input: rates, path, message, params: { hint } })
    if (seenIds.has(id)) addIssue([key], 'is given twice', 'model ids are case-insensitive; keep one')
    seenIds.add(id)
    const missingName = (['input_mtok', 'output_mtok'] as const).find((name) => rates[name] === undefined)
    if (missingName && !hasBuiltInRates(id))
      addIssue([key], `has no ${missingName}`, 'a model without built-in rates needs input_mtok and output_mtok')
  }
})

export const priceFileSchema = z.strictObject({ schema_version: z.literal(1).optional(), models: modelsSchema })

/** Returns the built-in rates with the overrides at `path`. Throws a `Failure` if that file is missing or invalid. */
export async function readPriceTable(disk: Disk, path: string | null): Promise<PriceTable> {
  if (path === null) return createPriceTable()
  const { models } = await readTypedFile(disk, path, priceFileSchema, FORMAT_HINT)
  return createPriceTable(new Map(Object.entries(models).map(([id, rates]) => [normalizeName(id), rates])))
}

/** The gateway's current price table. */
export interface Prices {
  /** Replaced by `reload`, so do not retain it. */
  readonly table: PriceTable
  /** Reads the operator's file again. If it throws, `table` is unchanged. */
  reload(): Promise<void>
}

/** @param path The value of `GATEWAY_PRICES_PATH`. */
export async function openPrices(disk: Disk, path: string | null): Promise<Prices> {
  const readTable = () =>
    readPriceTable(disk, path).catch((error: unknown) => {
      throw error instanceof Failure
        ? new Failure(error.kind, `GATEWAY_PRICES_PATH ${error.message}`, error.hint)
        : error
    })
  const prices = {
    table: await readTable(),
    async reload() {
      prices.table = await readTable()
    },
  }
  return prices
}
