// Separate from `paths.ts`, because the console bundles this file and cannot load `node:path`.

/** The name of the host workspace. It cannot collide with a repository, whose slug always contains a hyphen. */
export const HOST_WORKSPACE = 'host'
