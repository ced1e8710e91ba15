import { globSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const ROOT = join(import.meta.dirname, '../..')
const CODE_BLOCK_PATTERN = /^```(\w*)\n(.*?)^```/gms

/** The paths in this module are relative to the repository root. */
export const resolvePath = (path: string): string => join(ROOT, path)

export const listPages = (): string[] => globSync(['*.md', '{docs,fixtures}/**/*.md'], { cwd: ROOT }).sort()

/** Returns the page at `path` without its code blocks. */
export const readProse = (path: string): string =>
  readFileSync(resolvePath(path), 'utf8').replace(CODE_BLOCK_PATTERN, '')

export const readCodeBlocks = (path: string, language: string): string[] =>
  [...readFileSync(resolvePath(path), 'utf8').matchAll(CODE_BLOCK_PATTERN)].flatMap(([, blockLanguage, text = '']) =>
    blockLanguage === language ? text : [],
  )
