// Entry point of the bundle of `hfroute run`. With a static import, the bundle's modules are top-level code, which is
// all that Node's compile cache stores.
import { executeProgram, RUN_SUMMARY } from './program.ts'
import { defineCommand } from './run.ts'

await executeProgram({ run: [RUN_SUMMARY, async () => ({ defineCommand })] })
