/** Runs `task` after every earlier task has settled, and settles with its result. */
export type Mutex = <Result>(task: () => Result | Promise<Result>) => Promise<Result>

/** Creates a FIFO mutex for the tasks of one process. A task that rejects does not affect its successors. */
export function createMutex(): Mutex {
  let queueTail: Promise<unknown> = Promise.resolve()
  return (task) => {
    const result = queueTail.then(task)
    queueTail = result.catch(() => {})
    return result
  }
}
