import { fileURLToPath } from 'node:url'

/**
 * Returns the directory of the built console. It is resolved from the package root, so it is the same from `src` and
 * from `dist`.
 */
export const getConsoleDirectory = (): string =>
  fileURLToPath(new URL('dist/console', import.meta.resolve('hydraflow-routing/package.json')))
