// An `import` of a built-in module would evaluate all of its lazy exports.
const { lstatSync, mkdirSync } = process.getBuiltinModule('node:fs')

/**
 * Enables Node's compile cache in a temporary directory that only this user can write. The cache holds executable
 * bytecode, and any user can create Node's default directory in advance. If another user owns the directory, or it is a
 * symbolic link or is not private, the cache stays off.
 */
export function enablePrivateCompileCache(): void {
  const userId = process.geteuid?.()
  const directory = `${process.env.TMPDIR || '/tmp'}/hfroute-compile-cache-${userId}`
  try {
    if (!lstatSync(directory, { throwIfNoEntry: false })) mkdirSync(directory, 0o700)
    const stats = lstatSync(directory)
    if (stats.isDirectory() && stats.uid === userId && (stats.mode & 0o077) === 0)
      process.getBuiltinModule('node:module').enableCompileCache(directory)
  } catch {
    // The cache is optional, and the temporary directory may be read-only.
  }
}
