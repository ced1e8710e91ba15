import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as fc from 'fast-check'
import { describe, expect, onTestFinished, test } from 'vitest'
import { nodePorts } from '../../node/ports.ts'
import { getCanaryRepository } from '../enforcement/mode.ts'
import { changeEnforcement } from '../operations/change-enforcement.ts'
import { listAccounts } from '../policy/scope.ts'
import { parseSettings } from './file.ts'
import { addRepository, findRepository, readSettings, requireRepository } from './settings.ts'

async function setCanaryRepository(ports, dataRoot, repo) {
  const change = repo ? { action: 'arm', repo } : { action: 'disarm' }
  const { before } = await changeEnforcement({ ports, dataRoot }, { change, actor: 'alice', source: 'cli' })
  return before.gateway_enforcement_canary_repo
}

const parseSettingsText = (text) => parseSettings('hfroute.json', text)
const VALID_SETTINGS = `{
  "repos": {
    "acme/project-x": { "gateway_repo_class": "client" }
  },
  "gateway_base_url": "http://gateway.test:8080",
  "gateway_enforcement_canary_repo": "acme/project-x"
}
`
const FORMAT_VARIANTS = {
  'a byte order mark': `\ufeff${VALID_SETTINGS}`,
  CRLF: VALID_SETTINGS.replaceAll('\n', '\r\n'),
  'CR alone': `// old\n${VALID_SETTINGS}`.replaceAll('\n', '\r'),
  tabs: VALID_SETTINGS.replaceAll('  ', '\t'),
  'one line': JSON.stringify(JSON.parse(VALID_SETTINGS)),
  'line comments': `// it's ours\n${VALID_SETTINGS.replaceAll('\n', ' // a "note" }\n')}`,
  'hash comments': `# it's ours\n${VALID_SETTINGS.replaceAll('\n', ' # a "note }\n')}`,
  'block comments': `/* one\n two */${VALID_SETTINGS.replace('"repos":', '"repos": /* "x": 1, */')}`,
  'trailing commas and tabs': VALID_SETTINGS.replace('x"\n', 'x",\n').replace('}\n', '},\n').replaceAll('  ', '\t'),
  'single quotes': VALID_SETTINGS.replaceAll('"', "'"),
  capitals: VALID_SETTINGS.replace('acme/project-x', 'Acme/Project-X').replace('client', 'Client'),
  'a slash after the URL': VALID_SETTINGS.replace('8080', '8080/'),
}

describe('reading', () => {
  test('canary-off-by-default, and the other defaults', () => {
    const settings = parseSettingsText('{"repos": {"acme/project-x": {}}}')

    expect(getCanaryRepository(settings)).toBeNull()
    expect(settings).toMatchObject({
      gateway_base_url: 'http://127.0.0.1:8080',
      gateway_key_ttl_seconds: 3660,
      gateway_route_shadow_enabled: true,
      gateway_policy_workspace_enabled: true,
      gateway_fleet_ratchet_enabled: false,
      dashboard_host: '127.0.0.1',
      dashboard_port: 5555,
      credit_failover_model: 'glm-5.2',
      model_aliases: { default: 'claude-opus-5-6', haiku: 'claude-haiku-5-5' },
      repos: { 'acme/project-x': { gateway_repo_class: 'personal', repo_provider: 'claude', repo_model: '' } },
    })
  })

  test.each(Object.entries(FORMAT_VARIANTS))('a file with %s parses to the same settings', (_, text) => {
    expect(parseSettingsText(text)).toEqual(parseSettingsText(VALID_SETTINGS))
  })

  test('every truncated file is rejected', () => {
    for (const text of [VALID_SETTINGS, FORMAT_VARIANTS['line comments'], FORMAT_VARIANTS['single quotes']])
      for (let length = 0; length <= text.lastIndexOf('\n}') + 1; length++)
        expect(() => parseSettingsText(text.slice(0, length)), `cut at ${length}`).toThrow(/^hfroute\.json/)
  })

  test.each([
    ['"gateway_enforcement_canary_repo": ""', ':7: gateway_enforcement_canary_repo is given twice', /keep one/],
    ['"gateway_base_ur\\u006c": "http://a"', ':7: gateway_base_url is given twice', /keep one/],
    ['"canary_repo": ""', ':7: canary_repo is not a known key', /mean gateway_enforcement_canary_repo/],
    ['"dashbord_port": 1', ':7: dashbord_port is not a known key', /mean dashboard_port/],
    ['"repo_provider": "zai"', ':7: repo_provider is not a known key', /move it under repos/],
    ['"__proto__": {}', ':7: __proto__ is not a known key', /use one of/],
    ['"gateway_accounts": [\n"zai"]', ':8: gateway_accounts[0] cannot be "zai"', /mean zai-harness/],
    ['"gateway_key_ttl_seconds": 59', ':7: gateway_key_ttl_seconds is too small', /at least 60/],
    ['"gateway_route_shadow_enabled": "false"', ':7: gateway_route_shadow_enabled must be true or false', /quotes/],
    ['"role_providers": {"a": "zai", "A": "claude"}', ':7: role_providers.A is given twice', /keep one/],
  ])('%s is refused with its line and a hint', (line, cause, hint) => {
    expect(() => parseSettingsText(VALID_SETTINGS.replace('x"\n', `x",\n${line}\n`))).toThrow(
      expect.objectContaining({ message: expect.stringContaining(cause), hint: expect.stringMatching(hint) }),
    )
  })

  test.each([
    ['{}', 'repos is missing'],
    ['repos: {}', 'is not a JSON object'],
    ['{"repos": {}} {"repos": {}}', 'hfroute.json:1'],
    ['{"repos": {"a-b/c": {}, "a/b-c": {}}}', 'shares the directory a-b-c with a-b/c'],
    ['{"repos": {"acme-x": {}}}', 'is not a repository name'],
    ['{"repos": {"a/b": {"gateway_capture_bodies": true}}}', 'needs the class hydraflow'],
    ['{"repos": {}, "gateway_enforcement_canary_repo": null}', 'has no value'],
    ['{"repos": {}, "gateway_base_url": "http://me:pw@host"}', 'URL with no user'],
    [`{"repos": {}, "hfop_${'a'.repeat(43)}": 1}`, '[REDACTED:operator-token] is not a known key'],
    [`{"repos": ${'['.repeat(20_000)}${']'.repeat(20_000)}}`, 'hfroute.json:1'],
  ])('invalid file %# is rejected', (text, cause) => expect(() => parseSettingsText(text)).toThrow(cause))

  test('the manual has a sample that parses, and a row for every key', () => {
    const manual = readFileSync(new URL('../../../docs/factory-settings.md', import.meta.url), 'utf8')
    const settings = parseSettingsText(/```jsonc\n(.*?)```/s.exec(manual)[1])
    const { name, slug, ...repoKeys } = settings.repos['acme/tools']

    expect([name, slug]).toEqual(['acme/tools', 'acme-tools'])
    for (const key of Object.keys({ ...settings, ...repoKeys, ...settings.model_aliases }))
      expect(manual).toContain(`\`${key}\``)
  })

  test('accounts come from gateway_accounts', () => {
    const accounts = listAccounts(parseSettingsText('{"repos": {}, "gateway_accounts": ["zai-harness"]}'))

    expect(accounts.map(({ configured }) => configured)).toEqual([false, true])
  })

  test('lookup tables do not inherit Object.prototype properties', () => {
    const { role_providers, model_aliases, repos } = parseSettingsText(VALID_SETTINGS)

    expect([role_providers, model_aliases, repos].map((table) => table.constructor)).toEqual(Array(3).fill(undefined))
  })

  test('a repository is found by name or slug, and without either only if it is alone', () => {
    const twoRepoSettings = parseSettingsText('{"repos": {"acme/project-x": {}, "acme/other": {}}}')

    expect(findRepository(parseSettingsText(VALID_SETTINGS), undefined)?.name).toBe('acme/project-x')
    expect(findRepository(twoRepoSettings, ' ACME-Other')?.name).toBe('acme/other')
    expect([undefined, '', 'acme'].map((text) => findRepository(twoRepoSettings, text))).toEqual([null, null, null])
    expect(() => requireRepository(twoRepoSettings, 'acme/projetc-x')).toThrow(
      expect.objectContaining({ hint: 'did you mean acme/project-x?' }),
    )
  })
})

describe('editing', () => {
  const ports = nodePorts()
  function createDataRoot(text) {
    const root = mkdtempSync(join(tmpdir(), 'hfroute-settings-'))
    onTestFinished(() => rmSync(root, { recursive: true }))
    if (text !== undefined) writeFileSync(join(root, 'hfroute.json'), text)
    return { root, readSavedText: () => readFileSync(join(root, 'hfroute.json'), 'utf8') }
  }

  test.each(Object.entries(FORMAT_VARIANTS))('a file with %s keeps its formatting after an edit', async (_, text) => {
    const { root, readSavedText } = createDataRoot(text)

    expect(await setCanaryRepository(ports, root, '')).toBe('acme/project-x')
    expect(readSavedText()).toBe(text.replace(/(canary_repo["']: ?)["'][^"']*["']/, '$1""'))

    const disarmed = readSavedText()
    await addRepository(ports, root, 'acme/other')
    expect(Object.keys((await readSettings(ports.disk, root)).repos)).toEqual(['acme/project-x', 'acme/other'])
    expect([...readSavedText()].reduce((index, unit) => index + Number(disarmed[index] === unit), 0)).toBe(
      disarmed.length,
    )
  })

  test('a key can be added wherever the comments and commas are', async () => {
    const separator = fc.constantFrom('', ' ', '\n', '\r\n', ' // a, }\n', ' /* b, */ ', ' # c\n')
    const { root } = createDataRoot()
    const property = fc.property(
      fc.array(separator, { minLength: 5, maxLength: 5 }),
      fc.boolean(),
      async (separators, comma) => {
        writeFileSync(
          join(root, 'hfroute.json'),
          `${separators[0]}{${separators[1]}"repos": {${separators[2]}}${separators[3]}${comma ? ',' : ''}${separators[4]}}`,
        )
        await addRepository(ports, root, 'a/b')
        await setCanaryRepository(ports, root, 'a/b')
        expect(await readSettings(ports.disk, root)).toEqual(
          parseSettingsText('{"repos": {"a/b": {}}, "gateway_enforcement_canary_repo": "a/b"}'),
        )
      },
    )
    await fc.assert(property, { seed: 141, numRuns: 60 })
  })

  test('a new file is private and enables the fleet ratchet, and concurrent edits are all saved', async () => {
    const root = join(createDataRoot().root, 'new')
    const names = ['a/a', 'a/b', 'a/c', 'a/d']

    await Promise.all(names.map((name) => addRepository(ports, root, name)))

    const settings = await readSettings(ports.disk, root)
    expect(Object.keys(settings.repos).sort()).toEqual(names)
    expect(settings.gateway_fleet_ratchet_enabled).toBe(true)
    expect(statSync(join(root, 'hfroute.json')).mode & 0o777).toBe(0o600)
  })

  test('an invalid key blocks arming, but not disarming', async () => {
    const { root, readSavedText } = createDataRoot(VALID_SETTINGS.replace('gateway_base_url', 'base_url'))

    await expect(setCanaryRepository(ports, root, 'a/b')).rejects.toThrow('base_url is not a known key')
    await setCanaryRepository(ports, root, '')

    expect(readSavedText()).toContain('"gateway_enforcement_canary_repo": ""')
  })

  test('a file that does not parse is not modified, and a missing file is not created', async () => {
    const { root, readSavedText } = createDataRoot(VALID_SETTINGS.slice(0, 40))

    await expect(setCanaryRepository(ports, root, '')).rejects.toThrow('hfroute.json:')
    await expect(addRepository(ports, root, 'a/b')).rejects.toThrow('hfroute.json:')
    await expect(setCanaryRepository(ports, join(root, 'none'), '')).rejects.toThrow('does not exist')
    expect(readSavedText()).toBe(VALID_SETTINGS.slice(0, 40))
  })
})
