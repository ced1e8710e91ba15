import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import {
  parseCanonicalRepository,
  parseRepository,
  parseRepositoryOrSlug,
  toRepositorySlug,
  toRuntimeSlug,
} from './repo.ts'

test.each(['a', 'a/b/c', '/a', 'a/', '../a', 'a/..', 'a/b..c', '.a/b', 'a/-b', 'a/b c', 'a/*', 'a\\b', 'a/b\nc/d'])(
  '%j is not a repository',
  (text) => expect(parseCanonicalRepository(text)).toBeNull(),
)

test('a canonical name is stable, and its slug is a safe directory name that never parses as canonical', async () => {
  const part = fc.stringMatching(/^\w([\w-]\.?){0,6}$/)
  const property = fc.property(part, part, (owner, repo) => {
    const name = parseCanonicalRepository(` ${owner}/${repo}\n`)
    expect(name).toBe(`${owner}/${repo}`.toLowerCase())
    expect(toRepositorySlug(name)).toMatch(/^\w[^/]+$/)
    expect(toRepositorySlug(toRepositorySlug(name).toUpperCase())).toBe(toRepositorySlug(name))
    expect(parseCanonicalRepository(toRepositorySlug(name))).toBeNull()
  })
  await fc.assert(property, { seed: 3 })
})

test('a runtime slug is never empty and is truncated by code points', () => {
  expect(toRuntimeSlug(' ')).toBe('unknown')
  expect(toRuntimeSlug('🚀'.repeat(600))).toBe('🚀'.repeat(512))
})

test.each([
  ' Acme/X ',
  'acme/x.git',
  'acme/x/',
  'https://github.com/Acme/X.git',
  'https://user:password@git.example.com:8443/acme/x.git/',
  'https://github.com/acme/x/pull/12?diff=split#top',
  'github.com/acme/x',
  'git@github.com:acme/x.git',
  'gitlab:acme/x',
  'git+ssh://git@example.com:22/acme/x.git',
])('%j is typed for acme/x', (text) => expect(parseRepository(text)).toBe('acme/x'))

test.each([
  '',
  'acme',
  'acme/*',
  'acme/.git',
  'group/sub/project',
  'https://gitlab.com/group/sub/project.git',
  'https://notgithub.com/group/sub/project',
  'https://github.com/acme',
  'acme/x acme/y',
  'acme/x#1',
])('%j is not a typed repository', (text) => expect(parseRepository(text)).toBeNull())

test('an owner with a dot is not read as a host, and a slug is accepted only on request', () => {
  expect(parseRepository('acme.io/x')).toBe('acme.io/x')
  expect(['Acme-X', 'acme/x.git', 'acme x', ''].map(parseRepositoryOrSlug)).toEqual(['acme-x', 'acme/x', null, null])
})
