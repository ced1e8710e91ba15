/**
 * Returns a generator of numbers in [0, 1). SplitMix32 needs no warm-up, so adjacent seeds diverge on the first value.
 */
export function createSeededRandom(seed: number): () => number {
  let state = mixBits(seed ^ mixBits(Math.floor(seed / 2 ** 32) + 1))
  return () => {
    state = (state + 0x9e3779b9) | 0
    return (mixBits(state) >>> 0) / 2 ** 32
  }
}

function mixBits(value: number): number {
  const firstRound = Math.imul(value ^ (value >>> 16), 0x21f0aaad)
  const secondRound = Math.imul(firstRound ^ (firstRound >>> 15), 0x735a2d97)
  return secondRound ^ (secondRound >>> 15)
}
