#!/usr/bin/env node
// Entry point of the built CLI. The startup time of `run` delays every agent, so it has its own bundle.
import { enablePrivateCompileCache } from './compile-cache.ts'

if (process.argv[2] === 'run') {
  enablePrivateCompileCache()
  await import(new URL('run.js', import.meta.url).href)
} else await import('./main.ts')
