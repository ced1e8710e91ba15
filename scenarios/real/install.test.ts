import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { readCodeBlocks } from '../manual/_markdown.ts'
import { REPOSITORY_ROOT } from './support/build.ts'
import { createTempDirectory, releaseResources, startProgram } from './support/hfroute.ts'
import { packTarball, runExpectingSuccess } from './support/npm.ts'

afterAll(releaseResources)

async function createProject(...packages: string[]) {
  const directory = createTempDirectory()
  writeFileSync(join(directory, 'package.json'), '{"type": "module"}')
  await runExpectingSuccess(directory, 'npm', 'install', ...packages)
  const command = join(directory, 'node_modules/.bin/hfroute')
  return {
    directory,
    command,
    runHfroute: (...args: string[]) => startProgram([command, ...args], { cwd: directory }).finished,
  }
}

async function expectDemoAndReplay({ runHfroute }) {
  const demo = await runHfroute('demo', '--once')
  expect(demo).toMatchObject({ code: 0, stderr: '' })
  expect(demo.stdout).toMatch(
    /Hello from claude.*Hello from glm.*409 model-not-bound.*spawn held.*402 budget-exhausted.*cost limit of \$1\.00.*total.*Hello from claude.*enforced.*Hello from glm/s,
  )

  const getTraceDigest = async (seed) =>
    JSON.parse((await runHfroute('sim', 'replay', 'racing-mint', '--seed', seed, '--json')).stdout).trace_digest
  const [first, repeated, other] = [await getTraceDigest('7'), await getTraceDigest('7'), await getTraceDigest('8')]
  expect(first).toMatch(/^[0-9a-f]{64}$/)
  expect([repeated === first, other === first]).toEqual([true, false])
}

test('installed from a git URL, the demo and a replay work', async () => {
  await expectDemoAndReplay(await createProject(`git+file://${REPOSITORY_ROOT}`))
})

describe('installed from the packed tarball', () => {
  let project: Awaited<ReturnType<typeof createProject>>
  beforeAll(async () => {
    const { vitest } = JSON.parse(readFileSync(join(REPOSITORY_ROOT, 'package.json'), 'utf8')).devDependencies
    project = await createProject(await packTarball(), `vitest@${vitest}`)
    cpSync(join(project.directory, 'node_modules/hydraflow-routing/docs/examples'), project.directory, {
      recursive: true,
    })
  })

  test('the demo and a replay work', () => expectDemoAndReplay(project))

  test('the demo ends by serving the console, and the commands that it suggests work', async () => {
    const demo = startProgram([project.command, 'demo'])
    const [, url] = await demo.waitForOutput(/Console: (\S+)\n/)
    expect(await (await fetch(url)).text()).toContain('<script type="module"')
    const readView = async (path) => (await fetch(new URL(`api/gateway/${path}`, url))).json()
    expect((await readView('enforcement')).repos.map(({ mode }) => mode)).not.toContain('off')
    expect((await readView('budgets')).data.budgets.length).toBeGreaterThan(1)
    expect((await readView('accounts')).data.accounts.map(({ health }) => health)).toContain('degraded')
    expect((await readView('routes/active')).data.lease_count).toBeGreaterThan(1)
    const script = demo
      .getOutput()
      .match(/^ {2}(?:export|hfroute) .*/gm)
      .join('\n')
    const scriptResult = await startProgram(['sh', '-ec', script], {
      env: { PATH: `${join(project.command, '..')}:${process.env.PATH}` },
    }).finished
    expect(scriptResult.code, scriptResult.stderr).toBe(0)
    expect(scriptResult.stdout).toContain('Hello from glm-5.3')

    expect((await demo.stop('SIGINT')).code).toBe(0)
    expect(existsSync(/HYDRAFLOW_DATA_ROOT=(\S+)/.exec(script)[1])).toBe(false)
  })

  test("a user's scenario runs on their policy file, from the command and from vitest", async () => {
    const sweepResult = await project.runHfroute(
      'sim',
      'run',
      './cheap-planners-scenario.mjs',
      '--seeds',
      '200',
      '--json',
    )
    expect(JSON.parse(sweepResult.stdout)).toMatchObject({
      ok: true,
      scenarios: [{ name: 'cheap-planners-scenario', unreached: [] }],
    })

    const docs = readFileSync(join(REPOSITORY_ROOT, 'docs/simulation.md'), 'utf8')
    writeFileSync(join(project.directory, 'policy.test.js'), /```js\n(import \{ test \}.*?)```/s.exec(docs)[1])
    expect(await runExpectingSuccess(project.directory, 'npx', 'vitest', 'run', 'policy.test.js')).toContain('1 passed')
  })

  test("the orchestrator guide's command finds the race", async () => {
    const [command] = readCodeBlocks('docs/guides/simulate-your-orchestrator.md', 'sh')
    expect(await startProgram(['sh', '-c', command], { cwd: project.directory }).finished).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('issue 7 got more than one agent'),
    })
  })

  test('the JSON Schemas are installed', () => {
    const path = createRequire(`${project.directory}/`).resolve('hydraflow-routing/schemas/settings.json')
    expect(JSON.parse(readFileSync(path, 'utf8')).required).toEqual(['repos'])
  })

  test("the world's type declarations compile under strict TypeScript, and reject a type error", async () => {
    const source = `import { scenario } from 'hydraflow-routing/world'
      export default scenario({ guarantee: 'Typed.', async run({ choose, factory }) {
        await factory.save({ id: 'inline', match: {}, action: {} })
        // @ts-expect-error
        const size: number = choose.oneOf('size', ['small'])
      } })`
    writeFileSync(join(project.directory, 'typed.ts'), source)
    const flags = '--noEmit --strict --module nodenext --types node --typeRoots'.split(' ')
    const modules = join(REPOSITORY_ROOT, 'node_modules')
    await runExpectingSuccess(
      project.directory,
      join(modules, '.bin/tsc'),
      ...flags,
      join(modules, '@types'),
      'typed.ts',
    )
  })

  test('a TypeScript scenario that fails is shrunk, rendered as HTML and saved', async () => {
    const source = `import { scenario, type World } from 'hydraflow-routing/world'
      export default scenario({ guarantee: 'Small.', async run({ choose, gateway }: World) {
        await gateway.boundKey()
        if (choose.between('size', 0, 99) > 4) throw new Error('too large')
      } })`
    writeFileSync(join(project.directory, 'mine.ts'), source)
    const sweepResult = await project.runHfroute('sim', 'run', './mine.ts', '--seeds', '300')
    expect(sweepResult).toMatchObject({ code: 1, stdout: expect.stringContaining('Smallest failing run: size=5\n') })

    const replayArgs = /Replay: hfroute (.*)/.exec(sweepResult.stdout)[1].split(' ')
    expect((await project.runHfroute(...replayArgs, '--html', 'run.html', '--save', 'too-large')).code).toBe(1)
    expect(readFileSync(join(project.directory, 'run.html'), 'utf8')).toContain('id="failing"')
    expect(JSON.parse(readFileSync(join(project.directory, 'regressions/too-large.json'), 'utf8')).choices).toEqual([
      { label: 'size', occurrence: 1, description: 'size=5', index: 5 },
    ])
  })
})
