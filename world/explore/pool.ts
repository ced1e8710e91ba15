import { type ChildProcess, fork } from 'node:child_process'
import { extname } from 'node:path'
import { Failure } from '../../src/protocol/failure.ts'
import type { NamedScenario } from '../scenario.ts'
import { type Batch, type BatchResult, runBatch } from './sweep.ts'
import type { Job } from './worker.ts'

const MAX_BATCH_SEEDS = 100

export interface SweepConfig {
  scenario: NamedScenario
  firstSeed: number
  seedCount: number
}

interface SweepListener {
  onProgress(runCount: number, completedFraction: number): void
  onSweepComplete(config: SweepConfig, batches: BatchResult[]): void
}

/**
 * Distributes `sweeps` over `processCount` processes, because a process runs one world at a time. A failure ends the
 * sweep of its scenario.
 */
export async function runSweeps(
  sweeps: readonly SweepConfig[],
  processCount: number,
  listener: SweepListener,
): Promise<void> {
  const queue = sweeps.flatMap((config) => {
    const batches = splitIntoBatches(config)
    const state = { config, pendingBatchCount: batches.length, results: [] as BatchResult[] }
    return batches.map((batch) => ({ state, batch }))
  })
  const batchCount = queue.length
  let finishedCount = 0
  let runCount = 0

  const processQueue = async (runBatch: (scenario: NamedScenario, batch: Batch) => Promise<BatchResult>) => {
    for (let next = queue.shift(); next; next = queue.shift()) {
      const { state, batch } = next
      if (!state.results.some(({ failedRun }) => failedRun)) {
        const batchResult = await runBatch(state.config.scenario, batch)
        state.results.push(batchResult)
        runCount += batchResult.runCount
      }
      listener.onProgress(runCount, ++finishedCount / batchCount)
      if (--state.pendingBatchCount === 0) listener.onSweepComplete(state.config, state.results)
    }
  }

  if (Math.min(processCount, batchCount) === 1) return processQueue(runBatch)
  const workerUrl = new URL(`worker${extname(import.meta.url)}`, import.meta.url)
  const workers = Array.from({ length: Math.min(processCount, batchCount) }, () =>
    // Redirect worker stdout to stderr, so that scenario output does not mix with the report.
    fork(workerUrl, { serialization: 'advanced', stdio: ['ignore', 2, 2, 'ipc'] }),
  )
  try {
    await Promise.all(
      workers.map((worker) => processQueue(({ name, source = name }, batch) => runJob(worker, { source, batch }))),
    )
  } finally {
    for (const worker of workers) worker.kill()
  }
}

function splitIntoBatches({ firstSeed, seedCount }: SweepConfig): Batch[] {
  return Array.from({ length: Math.ceil(seedCount / MAX_BATCH_SEEDS) }, (_, index) => ({
    firstSeed: firstSeed + index * MAX_BATCH_SEEDS,
    seedCount: Math.min(MAX_BATCH_SEEDS, seedCount - index * MAX_BATCH_SEEDS),
    shouldEnumerate: index === 0,
  }))
}

const runJob = (worker: ChildProcess, job: Job): Promise<BatchResult> =>
  new Promise((resolve, reject) => {
    const handleExit = () =>
      reject(
        new Failure(
          'simulator',
          `a worker process exited while running scenario ${job.source}`,
          'run that scenario with --jobs 1',
        ),
      )
    worker.once('exit', handleExit).once('message', (batchResult) => {
      worker.off('exit', handleExit)
      resolve(batchResult as BatchResult)
    })
    worker.send(job)
  })
