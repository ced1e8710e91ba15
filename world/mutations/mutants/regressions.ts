// Each mutant restores a fixed bug, to check that its saved regression still detects it.
import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'the ledger invariant expects a killed gateway to keep syncing',
    file: 'world/invariants/sync-window.ts',
    find: 'Math.min(getLastSyncOpportunityMs(context),',
    replace: 'Math.min(context.scheduler.elapsedMs,',
    expectedScenario: 'regressions/kill-then-power-cut-while-down.json',
  },
  {
    name: 'the spend report drops the row that follows NUL bytes',
    file: 'src/gateway/ledger/stored-row.ts',
    find: "line.includes('\\0') ?",
    replace: 'false ?',
    expectedScenario: 'regressions/ledger-hole-swallows-next-row.json',
  },
  {
    name: 'a kept-alive connection gets 503 during shutdown',
    file: 'src/gateway/connections.ts',
    find: 'if (onAllClosed && previousCount + delta === 0) socket.destroySoon()',
    replace:
      "if (onAllClosed) server.removeAllListeners('request').on('request', (_, response) => Object.assign(response, { sendDate: false }).writeHead(503).end())",
    expectedScenario: 'regressions/mint-stop-answered-503.json',
  },
  {
    name: "an unchanged model is bound under the policy's spelling",
    file: 'src/factory/spawn/model-binding.ts',
    find: 'modelChanged ? expandedSelectedModel : expandedRequestedModel',
    replace: 'expandedSelectedModel',
    expectedScenario: 'regressions/pin-changed-a-spelling.json',
  },
  {
    name: 'a preview omits the models that a changed policy names',
    file: 'src/factory/policy/route-diff.ts',
    find: 'requirements.map((requirement) => [getRequirementKey',
    replace: "requirements.filter(({ kind }) => kind !== 'concrete_model').map((requirement) => [getRequirementKey",
    expectedScenario: 'regressions/preview-missed-named-models.json',
  },
  {
    name: 'recovery truncates an unfinished line for a repair that was not applied',
    file: 'src/factory/workspace/assess.ts',
    find: 'isRepair ? isApplied : intent !== null',
    replace: 'intent !== null',
    expectedScenario: 'regressions/repair-cut-before-it-landed.json',
  },
  {
    name: 'a repair empties a snapshot that has a validation issue',
    file: 'src/factory/workspace/repair-plan.ts',
    find: 'if (filePolicies.length === 0) return []',
    replace: 'if (filePolicies.length === 0 || validatePolicies(filePolicies).length > 0) return []',
    expectedScenario: 'regressions/repair-emptied-an-invalid-set.json',
  },
  {
    name: 'a repair ignores that a corrupt record references the snapshot',
    file: 'src/factory/workspace/repair-plan.ts',
    find: '|| recoverableState.isSnapshotReferenced',
    replace: '',
    expectedScenario: 'regressions/repair-undid-the-last-edit.json',
  },
  {
    name: 'a rollback takes its base revision from the policy list',
    file: 'src/console/state/session.ts',
    find: '{ ...set, revision: audit.last.data.revision, ',
    replace: '{ ...set, ',
    expectedScenario: 'regressions/rollback-pinned-to-older-feed.json',
  },
  {
    name: "an unbound spawn's route keeps the expected model",
    file: 'src/factory/spawn/receipt.ts',
    find: '(models[0] ?? route.model)',
    replace: 'route.model',
    expectedScenario: 'regressions/spawn-receipt-guessed-model.json',
  },
  {
    name: 'a shadow record stays in the file after its sync failed',
    file: 'src/factory/workspace/chain-append.ts',
    find: 'await file.truncate(completeBytes) throw error',
    replace: 'throw error',
    expectedScenario: 'regressions/spawn-shadow-failed-sync.json',
  },
] satisfies Mutant[]
