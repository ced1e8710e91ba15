// An orchestrator that starts one agent per issue. It has a race, which dispatcher-scenario.ts finds.
import { setTimeout as sleep } from 'node:timers/promises'
import { createFactory } from 'hydraflow-routing'

export function createDispatcher(options: Parameters<typeof createFactory>[0]) {
  const factory = createFactory(options)
  const claimedIssues = new Set<number>()

  /** Handles one webhook delivery. A tracker may deliver the same event more than once. */
  return async function onIssueOpened(issue: number): Promise<void> {
    if (claimedIssues.has(issue)) return
    // Jitter spreads out a burst of events.
    await sleep(Math.random() * 500)
    claimedIssues.add(issue)
    await factory.run({ argv: ['claude', '-p', `Fix issue ${issue}`], role: 'implementer', issue })
  }
}
