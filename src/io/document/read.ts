import type * as z from 'zod'
import type { Disk } from '../../ports.ts'
import { Failure, getErrorCode } from '../../protocol/failure.ts'
import { catchNotFound, readRange, withFile } from '../files.ts'
import { type Document, decodeText, parseDocuments } from './document.ts'
import { validateDocument } from './validate.ts'

export const MAX_DOCUMENT_BYTES = 8 * 1024 * 1024

/** Returns the text of the user-edited file at `path`, or null if it does not exist. Other errors throw a `Failure`. */
export async function readTextFile(disk: Disk, path: string): Promise<string | null> {
  const readBoundedBytes = withFile(disk, path, 'read', async (file) => {
    const { sizeBytes } = await file.stat()
    return sizeBytes > MAX_DOCUMENT_BYTES ? 'too-large' : readRange(file, 0, sizeBytes)
  })
  const bytes = await catchNotFound(readBoundedBytes).catch((error: unknown) => {
    throw new Failure('usage', `${path} cannot be read (${getErrorCode(error)})`, 'check the path and its permissions')
  })
  if (bytes !== 'too-large') return bytes && decodeText(path, bytes)
  throw new Failure('usage', `${path} is over ${MAX_DOCUMENT_BYTES / 2 ** 20} MB`, 'check that it is the right file')
}

/** Parses `text` as exactly one YAML or JSON document. `formatHint` is the hint for no document or several. */
export function parseSingleDocument(name: string, text: string, formatHint: string): Document {
  const [document, extraDocument] = parseDocuments(name, text)
  if (!document) throw new Failure('usage', `${name} is empty`, formatHint)
  if (!extraDocument) return document
  throw new Failure('usage', `${extraDocument.getSourceLocation([])}: a second document starts here`, formatHint)
}

/**
 * Reads the YAML or JSON file at `path` and validates it with `schema`, whose objects should be strict. Every error is
 * a usage `Failure` that names the file, and the line and field where there is one.
 *
 * @param formatHint The hint for a missing or empty file, such as an example of its content.
 */
export async function readTypedFile<Schema extends z.ZodType>(
  disk: Disk,
  path: string,
  schema: Schema,
  formatHint: string,
): Promise<z.output<Schema>> {
  const text = await readTextFile(disk, path)
  if (text === null) throw new Failure('usage', `${path} does not exist`, `check the path, or create it; ${formatHint}`)
  return validateDocument(parseSingleDocument(path, text, formatHint), schema)
}
