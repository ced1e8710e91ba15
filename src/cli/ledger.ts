import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { extname } from 'node:path'
import { PassThrough, pipeline, type Transform } from 'node:stream'
import { createGunzip, createZstdDecompress } from 'node:zlib'
import type { Command } from 'commander'
import { createEnvReader, expandHomeDirectory } from '../gateway/env-reader.ts'
import { openPrices } from '../gateway/pricing/price-file.ts'
import { readDatabaseUrl } from '../gateway/settings.ts'
import { toDatabaseFailure } from '../gateway/storage/postgres/failure.ts'
import { type ImportResult, openLedgerImporter } from '../gateway/storage/postgres/ledger-import.ts'
import { StoreUnavailable } from '../io/outage.ts'
import { nodePorts } from '../node/ports.ts'
import { Failure, getErrorCode } from '../protocol/failure.ts'
import { formatCount, formatPlural } from '../protocol/format.ts'
import { createJsonOption, formatExample } from './options.ts'
import { printJson, printToStdout } from './output.ts'

const DECOMPRESSORS: Record<string, () => Transform> = { '.gz': createGunzip, '.zst': createZstdDecompress }
/** A longer line is cut, and so counts as unreadable. */
const MAX_LINE_LENGTH = 1024 * 1024
const RETRY_HINT = 'the rows before the error are imported, and repeating the command never doubles one'

export function defineCommand(command: Command): void {
  command
    .command('import')
    .description('Copy ledger files into the PostgreSQL database of GATEWAY_DATABASE_URL')
    .argument('<file...>', 'ledger files, which may be compressed as .gz or .zst')
    .addOption(createJsonOption())
    .addHelpText('after', formatExample('hfroute ledger import ~/.hydraflow/gateway/requests.jsonl archive/*.gz'))
    .action(importLedgerFiles)
}

/** Splits only at line feeds: `readline` also splits at U+2028, which a JSON string may contain. */
async function* readLineBatches(path: string): AsyncGenerator<string[]> {
  const decompressor = DECOMPRESSORS[extname(path).toLowerCase()]?.() ?? new PassThrough()
  let partialLine = ''
  try {
    // `pipeline` destroys `decompressor` with any error, which the loop then throws.
    for await (const text of pipeline(createReadStream(path), decompressor, () => {}).setEncoding('utf8')) {
      const lines = (partialLine + text).split('\n')
      partialLine = (lines.pop() ?? '').slice(0, MAX_LINE_LENGTH)
      yield lines
    }
  } catch (error) {
    throw new Failure('refused', `cannot read ${path} (${getErrorCode(error)})`, RETRY_HINT)
  }
  yield [partialLine]
}

async function assertIsFile(path: string): Promise<void> {
  const code = await stat(path).then((stats) => (stats.isDirectory() ? 'EISDIR' : null), getErrorCode)
  if (code) throw new Failure('usage', `cannot read ${path} (${code})`, 'name the ledger files; nothing was imported')
}

function describeImport(path: string, result: ImportResult): string {
  const { imported_count, duplicate_count, unreadable_count, unreadable_lines } = result
  const lineList = unreadable_lines.join(', ') + (unreadable_count > unreadable_lines.length ? ', …' : '')
  const unreadableNote =
    unreadable_count > 0 ? `, ${formatPlural(unreadable_count, 'unreadable line')} (${lineList})` : ''
  return `${path}: ${formatPlural(imported_count, 'row')} imported, ${formatCount(duplicate_count)} already present${unreadableNote}.`
}

async function importLedgerFiles(paths: string[], options: { json?: boolean }): Promise<void> {
  const variables = createEnvReader(process.env)
  const url = readDatabaseUrl(variables)
  if (url === null) throw new Failure('usage', 'GATEWAY_DATABASE_URL is not set', "export it with the gateways' value")
  for (const path of paths) await assertIsFile(path)
  const ports = nodePorts()
  const pricesPath = variables.readString('PRICES_PATH')
  const prices = await openPrices(ports.disk, pricesPath && expandHomeDirectory(pricesPath, homedir()))

  const files: Array<ImportResult & { path: string }> = []
  try {
    await using importer = await openLedgerImporter(ports, url, prices)
    for (const path of paths) {
      const result = await importer.importLines(readLineBatches(path))
      files.push({ path, ...result })
      if (!options.json) printToStdout(describeImport(path, result))
    }
  } catch (error) {
    throw error instanceof StoreUnavailable ? toDatabaseFailure(error) : error
  }
  if (options.json) printJson({ files })
  const unreadableCount = files.reduce((sum, file) => sum + file.unreadable_count, 0)
  if (unreadableCount > 0)
    throw new Failure(
      'refused',
      `${formatPlural(unreadableCount, 'line')} could not be read as ledger rows`,
      'every other row is imported',
    )
}
