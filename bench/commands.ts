import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { getHfroutePath } from '../scenarios/real/support/hfroute.ts'

/** Returns the CPU time of terminated child processes, which Linux reports in 10 ms ticks. */
function readChildrenCpuMs(): number {
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ')[1]?.split(' ') ?? []
  return (Number(fields[13]) + Number(fields[14])) * 10
}

export interface Timing {
  wallMs: number
  cpuMs: number
}

/**
 * Returns each command's median wall time and mean CPU time. `commands` are interleaved, so that system load affects
 * them equally.
 */
export function measureCommands(commands: string[][], rounds: number, env: NodeJS.ProcessEnv): Timing[] {
  const measurements = commands.map((argv) => ({ argv, wallTimesMs: [] as number[], cpuMs: 0 }))
  for (let round = 0; round < rounds; round++)
    for (const measurement of measurements) {
      const [program = '', ...args] = measurement.argv
      const [startMs, startCpuMs] = [performance.now(), readChildrenCpuMs()]
      const { status, stderr } = spawnSync(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] })
      measurement.wallTimesMs.push(performance.now() - startMs)
      measurement.cpuMs += readChildrenCpuMs() - startCpuMs
      if (status !== 0 || stderr.includes('warning')) throw new Error(`${args.join(' ')} exited ${status}: ${stderr}`)
    }
  return measurements.map(({ wallTimesMs, cpuMs }) => ({
    wallMs: computeMedian(wallTimesMs),
    cpuMs: cpuMs / rounds,
  }))
}

export const computeMedian = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN

export const buildArgv = (dataRoot: string, command: string, ...rest: string[]) => [
  process.execPath,
  getHfroutePath(),
  ...command.split(' '),
  '--data-root',
  dataRoot,
  ...rest,
]
