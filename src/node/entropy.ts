import { randomBytes } from 'node:crypto'
import type { Entropy } from '../ports.ts'

// Random bytes are pooled, because one `randomBytes` call costs more than generating the ids of many requests.
const POOL_BYTES = 4096

let pool = Buffer.alloc(0)

export const nodeEntropy: Entropy = {
  getRandomBytes(count) {
    if (pool.length < count) pool = randomBytes(Math.max(count, POOL_BYTES))
    const result = pool.subarray(0, count)
    pool = pool.subarray(count)
    return result
  },
}
