import type { Clock } from '../ports.ts'

interface Waiter<Item, Result> {
  item: Item
  resolve(result: Result): void
  reject(error: unknown): void
}

export interface BatcherOptions<Item, Result> {
  maxItems: number
  /** Returns one result per element of `items`, in the same order. */
  run(items: Item[]): Promise<readonly Result[]>
}

/**
 * Group commit: one batch runs at a time, and items that arrive meanwhile form the next batch. A batch always starts
 * after its items were enqueued. A failed batch also rejects the queued items, so that no caller waits for consecutive
 * timeouts.
 */
export function createBatcher<Item, Result>(
  clock: Clock,
  { maxItems, run }: BatcherOptions<Item, Result>,
): (item: Item) => Promise<Result> {
  const queue: Waiter<Item, Result>[] = []
  let isRunning = false

  async function drainQueue(): Promise<void> {
    while (queue.length > 0) {
      const batch = queue.splice(0, maxItems)
      try {
        const results = await run(batch.map(({ item }) => item))
        for (const [index, result] of results.entries()) batch[index]?.resolve(result)
      } catch (error) {
        for (const { reject } of [...batch, ...queue.splice(0)]) reject(error)
      }
    }
    isRunning = false
  }

  return (item) =>
    new Promise((resolve, reject) => {
      queue.push({ item, resolve, reject })
      if (isRunning) return
      isRunning = true
      clock.setImmediate(drainQueue)
    })
}
