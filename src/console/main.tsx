import './no-eval.ts'
import { createRoot } from 'react-dom/client'
import { App } from './app.tsx'
import { VIEW_LABELS } from './labels.ts'
import { handleShortcut } from './shortcuts.ts'
import type { ConsolePorts } from './state/api.ts'
import { createSession } from './state/session.ts'
import { getPageKey, serializeUrlState } from './state/url-state.ts'

const browserPorts: ConsolePorts = {
  clock: {
    nowMs: () => Date.now(),
    setTimeout(delayMs, callback) {
      const timer = setTimeout(callback, delayMs)
      return () => clearTimeout(timer)
    },
  },
  async sendRequest({ path, ...request }) {
    const response = await fetch(path, { ...request, cache: 'no-store', credentials: 'omit' })
    return { status: response.status, text: await response.text() }
  },
}

const session = createSession(browserPorts, location.search)

let previousUrlState = session.urlState.get()
let isRestoring = false
function syncBrowserUrl() {
  const urlState = session.urlState.get()
  // Only a change of page pushes a history entry; a change of selection replaces the current one.
  const isNewHistoryEntry = !isRestoring && getPageKey(urlState) !== getPageKey(previousUrlState)
  history[isNewHistoryEntry ? 'pushState' : 'replaceState'](null, '', serializeUrlState(urlState))
  document.title = [VIEW_LABELS[urlState.view].title, urlState.repo, 'hfroute'].filter(Boolean).join(' · ')
  if (isNewHistoryEntry) scrollTo(0, 0)
  previousUrlState = urlState
}
session.urlState.subscribe(syncBrowserUrl)
syncBrowserUrl()

addEventListener('popstate', () => {
  isRestoring = true
  session.restoreUrlState(location.search)
  isRestoring = false
})
addEventListener('keydown', (event) => handleShortcut(event, session))
addEventListener('pagehide', () => session.operator.clearToken())
addEventListener('beforeunload', (event) => {
  if (session.hasUnsavedInput()) event.preventDefault()
})

const syncVisibility = () => session.setVisible(document.visibilityState === 'visible')
document.addEventListener('visibilitychange', syncVisibility)
syncVisibility()

const root = document.getElementById('root')
if (root) createRoot(root).render(<App session={session} />)
