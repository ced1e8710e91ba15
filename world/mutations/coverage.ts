import { type Profiler, Session } from 'node:inspector/promises'
import { relative } from 'node:path'
import { fileURLToPath } from 'node:url'

/** V8's execution counts, by path relative to the working directory. Type stripping preserves the offsets. */
export type Coverage = Map<string, Profiler.CoverageRange[]>

/**
 * Starts counting the executions of each block in `src`. Call it before those modules are loaded.
 * @returns A function that returns the counts since its previous call.
 */
export async function startCoverage(): Promise<() => Promise<Coverage>> {
  const session = new Session()
  session.connect()
  await session.post('Profiler.enable')
  await session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true })
  return async () => {
    const { result } = await session.post('Profiler.takePreciseCoverage')
    const entries = result
      .filter(({ url }) => url.startsWith('file:'))
      .map(
        ({ url, functions }) => [relative('.', fileURLToPath(url)), functions.flatMap(({ ranges }) => ranges)] as const,
      )
    return new Map(entries.filter(([path]) => path.startsWith('src/')))
  }
}

/** Returns the execution count at each offset of a source of `length` characters: that of its innermost range. */
export function getCountsByOffset(ranges: readonly Profiler.CoverageRange[], length: number): Uint32Array {
  const counts = new Uint32Array(length)
  const getLength = ({ startOffset, endOffset }: Profiler.CoverageRange) => endOffset - startOffset
  for (const { startOffset, endOffset, count } of ranges.toSorted((left, right) => getLength(right) - getLength(left)))
    counts.fill(count, startOffset, endOffset)
  return counts
}

export function getCpuSeconds(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1e6
}
