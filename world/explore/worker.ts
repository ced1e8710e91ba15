import { loadScenario } from '../catalog.ts'
import { type Batch, runBatch } from './sweep.ts'

export interface Job {
  source: string
  batch: Batch
}

process.on('message', async ({ source, batch }: Job) => {
  process.send?.(await runBatch(await loadScenario(source), batch))
})
process.on('disconnect', () => process.exit())
