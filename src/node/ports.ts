import type { Log, Ports } from '../ports.ts'
import { nodeClock } from './clock.ts'
import { nodeDisk } from './disk.ts'
import { nodeEntropy } from './entropy.ts'
import { nodeLocks } from './locks.ts'
import { nodeNetwork } from './network.ts'

const silentLog: Log = { info() {}, warn() {}, error() {} }

export const nodePorts = (log: Log = silentLog): Ports => ({
  disk: nodeDisk,
  locks: nodeLocks,
  clock: nodeClock,
  entropy: nodeEntropy,
  network: nodeNetwork,
  launcher: { launch: async (launch) => (await import('./launcher.ts')).nodeLauncher.launch(launch) },
  log,
})
