import assert from 'node:assert/strict'
import { canConfirm, type PendingAction } from '../../src/console/state/action-control.ts'
import type { Action } from '../../src/console/state/actions.ts'
import type { ConsolePorts, HttpRequest } from '../../src/console/state/api.ts'
import { createEmptyDraft, type Draft, toDraft } from '../../src/console/state/draft.ts'
import { type Edit, getSaveBlocker } from '../../src/console/state/edit.ts'
import type { Editor } from '../../src/console/state/editor.ts'
import { getLiveData } from '../../src/console/state/polling-query.ts'
import type { Queries } from '../../src/console/state/queries.ts'
import { createSession } from '../../src/console/state/session.ts'
import { serializeUrlState, type View } from '../../src/console/state/url-state.ts'
import type { RelayResponse } from '../../src/factory/api/wire.ts'
import { type Exchange, FACTORY_URL, OPERATOR_TOKEN, REPO, type World } from '../../world/index.ts'

export const OTHER_REPO = 'acme/other'
export const TWO_REPOS = { repos: { [REPO]: {}, [OTHER_REPO]: {} } }

export const buildViewSearch = (view: View, repo = REPO): string => `?repo=${repo}&routingView=${view}`

export const isPoll = ({ url }: Exchange): boolean => url.startsWith('/api/gateway/policies?')
export const isPreview = ({ url }: Exchange): boolean => url.includes('/policies/preview')
export const isSave = ({ url }: Exchange): boolean => url.includes('/policies/mutations')

type GatewayQueryName = 'accounts' | 'active' | 'recent' | 'spend' | 'budgets' | 'gatewayAudit' | 'budgetSpend'

export const startOperatorGateway = ({ gateway }: World) => gateway.start({ GATEWAY_OPERATOR_TOKEN: OPERATOR_TOKEN })

/**
 * Creates a console session that sends its requests over the simulated network instead of `fetch`.
 * With `ignoresAbort`, aborting a request has no effect, as when the browser has already queued the response.
 */
export async function openTab(world: World, search: string, { ignoresAbort = false } = {}) {
  await world.factory.ensureStarted()
  const client = world.client('operator')
  const requests: HttpRequest[] = []
  const ports: ConsolePorts = {
    clock: client.process.ports.clock,
    async sendRequest(request) {
      requests.push(request)
      const { outgoing, readResponse } = client.open({ ...request, url: FACTORY_URL + request.path })
      if (!ignoresAbort) request.signal.addEventListener('abort', () => outgoing.destroy())
      outgoing.end(request.body)
      const { status, text, complete } = await readResponse()
      if (!complete) throw new Error('the response body is incomplete')
      return { status, text }
    },
  }
  const session = createSession(ports, search)
  const { queries } = session
  session.setVisible(true)

  const waitUntil = (condition: () => unknown) => world.until(condition, 20)
  function getEdit(editor: Editor = session.editor): Edit {
    const { edit } = editor.get()
    assert(edit, 'no edit is displayed')
    return edit
  }
  const getEditorSaveBlocker = (editor: Editor = session.editor) =>
    getSaveBlocker(getEdit(editor), editor.getEditBase())
  const waitUntilLoaded = () =>
    waitUntil(() => Object.values(queries).every((query) => query.get().status !== 'loading'))

  return {
    ...session,
    requests,
    waitUntil,
    waitUntilLoaded,
    getEdit,
    getSaveBlocker: getEditorSaveBlocker,
    getUrl: () => serializeUrlState(session.urlState.get()),
    /** Returns the data of the relayed query `name`, and asserts that it is current. */
    getGatewayView<Name extends GatewayQueryName>(name: Name) {
      const data = getLiveData<RelayResponse<unknown>>(queries[name].get())?.data
      assert(data, `${name} is not available`)
      return data as NonNullable<NonNullable<ReturnType<Queries[Name]['get']>['last']>['data']['data']>
    },
    /** Proposes `action`, waits for its review, and confirms it. Returns the failure, if any. */
    async runAction(action: Action) {
      session.actions.propose(action)
      await waitUntil(() => canConfirm(session.actions.get().pending as PendingAction))
      await session.actions.confirm()
      return session.actions.get().pending?.failure ?? null
    },
    getRevision: () => queries.policies.get().last?.data.revision,
    getSaveRequests: () => requests.filter(({ path }) => path.includes('/mutations')),
    setOperatorToken: () => session.operator.setToken(OPERATOR_TOKEN),
    waitForPreview: (editor: Editor = session.editor) => waitUntil(() => getEdit(editor).preview?.fresh),
    async draftPolicy(fields: Partial<Draft>) {
      await waitUntilLoaded()
      session.editor.open({ kind: 'create', draft: createEmptyDraft(), base: createEmptyDraft() })
      session.editor.updateDraft(fields)
    },
    async editPolicy(id: string, fields: Partial<Draft>) {
      await waitUntilLoaded()
      const storedPolicy = getLiveData(queries.policies.get())?.policies.find((policy) => policy.id === id)
      assert(storedPolicy, `${id} is not listed`)
      session.editor.open({ kind: 'update', draft: toDraft(storedPolicy), base: toDraft(storedPolicy) })
      session.editor.updateDraft(fields)
    },
  }
}
