import { spawnSync } from 'node:child_process'
import { existsSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { extname, join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { listBuiltInScenarios } from '../catalog.ts'
import { applyMutant, loadMutants } from './mutant.ts'

const mutants = await loadMutants()
const scenarioFiles = listBuiltInScenarios()

test.each(mutants.map((mutant) => [mutant.name, mutant]))('the mutant applies: %s', (_, mutant) => {
  const { file, find, expectedScenario } = mutant
  const mutatedSource = applyMutant(readFileSync(file, 'utf8'), mutant)
  expect(mutatedSource === null, `${file} must contain this text exactly once: ${find}`).toBe(false)
  expect(existsSync(scenarioFiles.get(expectedScenario) ?? expectedScenario), `${expectedScenario} exists`).toBe(true)
})

test('mutant names are unique', () => {
  expect(new Set(mutants.map(({ name }) => name)).size).toBe(mutants.length)
})

// A `ReferenceError` fails any scenario, so such a mutant would count as caught without introducing its bug.
test('no mutant has a syntax error or an undeclared variable', () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'hfroute-mutant-lint-'))
  for (const mutant of mutants.filter(({ file }) => existsSync(file))) {
    const fileName = `${mutant.name.replace(/\W+/g, '-')}${extname(mutant.file)}`
    writeFileSync(join(directory.path, fileName), applyMutant(readFileSync(mutant.file, 'utf8'), mutant) ?? '')
  }
  const args = ['lint', '--only=correctness/noUndeclaredVariables', '--error-on-warnings', '--colors=off']
  const { status, stderr } = spawnSync(resolve('node_modules/.bin/biome'), args, { cwd: directory.path })
  expect(status, `${stderr}`).toBe(0)
})
