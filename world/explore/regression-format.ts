import { readFileSync } from 'node:fs'
import * as z from 'zod'

const occurrenceSchema = z.int().min(1)

const version1Schema = z.strictObject({
  schema_version: z.literal(1),
  /** One sentence that describes the bug. */
  why: z.string().min(1),
  scenario: z.string(),
  /** The coverage marks that a replay must still reach. */
  situation: z.array(z.string()),
  /** Choice values by label and position. In version 2, only delays, splits and other choices with no name. */
  tape: z.record(z.string(), z.array(z.int().min(0))),
})

const version2Schema = version1Schema.extend({
  schema_version: z.literal(2),
  /** The result of each `choose.from` and `choose.listFrom` call, by label. */
  values: z.record(z.string(), z.array(z.json())),
  /** The scenario's own choices. A replay selects the option with this `description`, trying `index` first. */
  choices: z.array(
    z.strictObject({ label: z.string(), occurrence: occurrenceSchema, description: z.string(), index: z.int().min(0) }),
  ),
  faults: z.array(
    z.strictObject({
      kind: z.string(),
      host: z.string(),
      operation: z.string(),
      path: z.string(),
      occurrence: occurrenceSchema,
    }),
  ),
})

const regressionSchema = z.discriminatedUnion('schema_version', [version1Schema, version2Schema])

export type RegressionV1 = z.output<typeof version1Schema>
export type Regression = z.output<typeof version2Schema>

export function readRegression(file: string): RegressionV1 | Regression {
  try {
    return regressionSchema.parse(JSON.parse(readFileSync(file, 'utf8').trim()))
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message
    throw new Error(`${file} is not a valid regression file: ${cause}`)
  }
}
