import { renderToStaticMarkup } from 'react-dom/server'
import { expect, test } from 'vitest'
import { App } from './app.tsx'
import { createSession } from './state/session.ts'
import { VIEWS } from './state/url-state.ts'

const FACTORY_STATES = {
  'has not answered': [() => new Promise(() => {}), /^Reading /],
  'cannot be reached': [() => Promise.reject(new Error('refused')), /^Cannot read /],
  'answers 500': [async () => ({ status: 500, text: '{}' }), /^Cannot read .* status 500/],
  'is some other server': [async () => ({ status: 200, text: '<html>' }), /^Cannot read .* not the JSON/],
}
const searches = ['', ...VIEWS.map((view) => `?repo=acme/widgets&routingView=${view}`)]

test.each(Object.keys(FACTORY_STATES))(
  'no-claims-before-data: while the factory %s, a view shows only that status',
  async (name) => {
    const [send, expected] = FACTORY_STATES[name]
    for (const search of searches) {
      const session = createSession(
        { sendRequest: send, clock: { nowMs: () => 0, setTimeout: () => () => {} } },
        search,
      )
      session.setVisible(true)
      await new Promise(setImmediate)

      const page = renderToStaticMarkup(<App session={session} />)

      const [, status = ''] = /(?:aria-busy="true"|role="alert")>(.*)/.exec(page) ?? []
      expect(status.replace(/<.*?>/g, '')).toMatch(expected)
      expect(page).not.toMatch(/class="panel|verified|Enforcing/)
    }
  },
)
