import { normalizeName, truncateCodePoints } from './text.ts'

const MAX_COMPARED_LENGTH = 128

/** Returns the entry of `knownNames` most similar to `input`, or null if none is similar. */
export function findNearestName(input: string, knownNames: Iterable<string>): string | null {
  const normalizedInput = normalizeName(truncateCodePoints(input, MAX_COMPARED_LENGTH))
  const words = normalizedInput.split(/[-_ ]/)
  let nearest: string | null = null
  let minDistance = Number.POSITIVE_INFINITY
  for (const name of knownNames) {
    const candidate = normalizeName(truncateCodePoints(name, MAX_COMPARED_LENGTH))
    const distance = computeEditDistance(normalizedInput, candidate)
    const isTypo = distance <= Math.max(1, Math.floor(Math.max(normalizedInput.length, candidate.length) / 3))
    // Users abbreviate long names: `canary_repo`, `zai`.
    const isAbbreviation = words.join('').length >= 3 && words.every((word) => candidate.includes(word))
    if ((isTypo || isAbbreviation) && distance < minDistance) [nearest, minDistance] = [name, distance]
  }
  return nearest
}

/** Returns a hint with the name most similar to `input`, or else a list of `knownNames`. */
export function buildSuggestionHint(input: string, knownNames: readonly string[]): string {
  const nearest = findNearestName(input, knownNames)
  if (nearest !== null) return `did you mean ${nearest}?`
  return `use one of: ${knownNames.slice(0, 20).join(', ')}${knownNames.length > 20 ? ', …' : ''}`
}

/** Counts insertions, deletions, substitutions and adjacent transpositions. */
function computeEditDistance(left: string, right: string): number {
  const width = right.length + 1
  const costs = new Uint16Array((left.length + 1) * width)
  const getCost = (row: number, column: number) => costs[row * width + column] ?? 0
  for (let row = 0; row <= left.length; row++)
    for (let column = 0; column < width; column++) {
      let minCost = row + column
      if (row > 0 && column > 0) {
        const substitutionCost = getCost(row - 1, column - 1) + (left[row - 1] === right[column - 1] ? 0 : 1)
        minCost = Math.min(substitutionCost, getCost(row - 1, column) + 1, getCost(row, column - 1) + 1)
      }
      if (row > 1 && column > 1 && left[row - 1] === right[column - 2] && left[row - 2] === right[column - 1])
        minCost = Math.min(minCost, getCost(row - 2, column - 2) + 1)
      costs[row * width + column] = minCost
    }
  return getCost(left.length, right.length)
}
