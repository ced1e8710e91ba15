import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import GithubSlugger from 'github-slugger'
import { expect, test } from 'vitest'
import { listPages, readProse, resolvePath } from './_markdown.ts'

function listRelativeLinks(page: string) {
  return Array.from(readProse(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g), ([, target, anchor]) => ({
    path: target ? join(dirname(page), target) : page,
    anchor,
  }))
}

function listAnchors(page: string): string[] {
  const slugger = new GithubSlugger()
  return Array.from(readProse(page).matchAll(/^#+ (.*)/gm), ([, heading]) => slugger.slug(heading))
}

test.each(listPages())('every relative link and anchor of %s resolves', (page) => {
  const brokenLinks = listRelativeLinks(page).filter(
    ({ path, anchor }) => !existsSync(resolvePath(path)) || (anchor && !listAnchors(path).includes(anchor)),
  )
  expect(brokenLinks).toEqual([])
})

test('the README links to every page of the manual', () => {
  const linkedPaths = listRelativeLinks('README.md').map(({ path }) => path)
  expect(listPages().filter((page) => page.startsWith('docs/') && !linkedPaths.includes(page))).toEqual([])
})
