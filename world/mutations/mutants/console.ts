import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'the console applies a response that arrives after its abort',
    file: 'src/console/state/latest-requester.ts',
    find: 'if (!signal.aborted) onResult(result)',
    replace: 'onResult(result)',
    expectedScenario: 'slow-poll-after-save',
  },
  {
    name: 'a rejected save is rebased automatically',
    file: 'src/console/state/editor.ts',
    find: 'updateEdit({ saving: false, failure: result.problem })',
    replace: 'updateEdit({ saving: false, pinnedRevision: edit.pinnedRevision + 1 })',
    expectedScenario: 'two-operators-race',
  },
  {
    name: 'a rebase overwrites concurrent changes to the same policy',
    file: 'src/console/state/editor.ts',
    find: 'rebaseDraft(intent.base, intent.draft, base)',
    replace: 'intent.draft',
    expectedScenario: 'two-operators-race',
  },
  {
    name: 'an edit is saved with a stale preview',
    file: 'src/console/state/editor.ts',
    find: '{ ...edit.preview, fresh: false }',
    replace: 'edit.preview',
    expectedScenario: 'preview-follows-typing',
  },
  {
    name: 'a failed polling query returns stale data as current',
    file: 'src/console/state/polling-query.ts',
    find: "state.status === 'live' ? state.last.data : null",
    replace: 'state.last?.data ?? null',
    expectedScenario: 'polling-query-unavailable',
  },
  {
    name: 'an open form persists after a repository change',
    file: 'src/console/state/session.ts',
    find: 'if (next.repo !== previous.repo || (hasPageChanged',
    replace: 'if ((hasPageChanged',
    expectedScenario: 'console-follows-repo',
  },
  {
    name: 'a hidden page continues polling',
    file: 'src/console/state/polling-query.ts',
    find: 'path !== null && visible',
    replace: 'path !== null',
    expectedScenario: 'hidden-console-stops-polling',
  },
  {
    name: 'rollback is offered when audit chain verification fails',
    file: 'src/console/state/chain-status.ts',
    find: 'getLiveData(audit)?.verified === true',
    replace: 'getLiveData(audit) !== null',
    expectedScenario: 'rollback-from-console',
  },
] satisfies Mutant[]
