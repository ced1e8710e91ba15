// Generates `schemas/*.json` from the zod schemas. `npx vitest run scenarios/manual --update` rewrites the files.
import { globSync, readFileSync } from 'node:fs'
import { Ajv } from 'ajv'
import { describe, expect, test } from 'vitest'
import * as z from 'zod'
import { parsePolicyFile } from '../../src/factory/policy/file.ts'
import { routingPolicySchema } from '../../src/factory/policy/schema.ts'
import { settingsSchema } from '../../src/factory/settings/schema.ts'
import { priceFileSchema } from '../../src/gateway/pricing/price-file.ts'
import { parseBudgetsFile } from '../../src/io/budgets-file.ts'
import { parseDocuments } from '../../src/io/document/document.ts'
import { accountsFileSchema } from '../../src/protocol/accounts-file.ts'
import { budgetSchema } from '../../src/protocol/budget.ts'
import { listPages, readCodeBlocks, resolvePath } from './_markdown.ts'

/** A file of budgets or policies holds one `item`, a list of them, or a list under `key`. */
function createListFileSchema(key: string, item: z.ZodType) {
  const namedItem = item.meta({ id: 'item' })
  return z.union([namedItem, z.array(namedItem), z.strictObject({ [key]: z.array(namedItem) })])
}

const parseValue = (text: string) => parseDocuments('example', text)[0].value

/** `pattern` identifies the examples of a kind of file. `parseText` throws unless hfroute accepts the text. */
const FILE_KINDS = [
  { name: 'settings', schema: settingsSchema, pattern: /"repos"/, misspelledKey: 'repos' },
  { name: 'accounts', schema: accountsFileSchema, pattern: /^accounts:/m, misspelledKey: 'provider' },
  { name: 'prices', schema: priceFileSchema, pattern: /input_mtok/, misspelledKey: 'input_mtok' },
  {
    name: 'budgets',
    schema: createListFileSchema('budgets', budgetSchema),
    pattern: /\blimit_usd:/,
    misspelledKey: 'limit_usd',
    parseText: parseBudgetsFile,
  },
  {
    name: 'policies',
    schema: createListFileSchema('policies', routingPolicySchema),
    pattern: /^ *action:$/m,
    misspelledKey: 'match',
    parseText: parsePolicyFile,
  },
]

const listHereDocuments = (script: string) =>
  Array.from(script.matchAll(/<<'(\w+)'\n(.*?)^\1$/gms), (match) => match[2])

const examples = [
  ...listPages().flatMap((page) => [
    ...['yaml', 'json', 'jsonc'].flatMap((language) => readCodeBlocks(page, language)),
    ...readCodeBlocks(page, 'sh').flatMap(listHereDocuments),
  ]),
  ...globSync(resolvePath('docs/examples/*.yaml')).map((path) => readFileSync(path, 'utf8')),
]

describe.each(FILE_KINDS)('the JSON Schema of $name', ({ name, schema, pattern, misspelledKey, parseText }) => {
  const jsonSchema = { title: `hfroute ${name}`, ...z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }) }

  test('is current', () =>
    expect(`${JSON.stringify(jsonSchema, null, 2)}\n`).toMatchFileSnapshot(resolvePath(`schemas/${name}.json`)))

  test("accepts the manual's examples, as hfroute does, and rejects a misspelled key", () => {
    const validate = new Ajv({ allowUnionTypes: true }).compile(jsonSchema)
    const texts = examples.filter((text) => pattern.test(text))
    expect(texts).not.toEqual([])
    for (const text of texts) {
      expect(validate(parseValue(text)), text + JSON.stringify(validate.errors)).toBe(true)
      expect(() => (parseText ? parseText('example', text) : schema.parse(parseValue(text))), text).not.toThrow()
      const misspelledJson = JSON.stringify(parseValue(text)).replace(`"${misspelledKey}":`, '"unknown_key":')
      expect(validate(JSON.parse(misspelledJson)), text).toBe(false)
    }
  })
})

test('every YAML example but the alert rules is checked against a schema', () => {
  const yamlBlocks = listPages().flatMap((page) => readCodeBlocks(page, 'yaml'))
  const uncheckedBlocks = yamlBlocks.filter((text) => !FILE_KINDS.some(({ pattern }) => pattern.test(text)))
  expect(uncheckedBlocks).toEqual([expect.stringMatching(/^groups:/)])
})
