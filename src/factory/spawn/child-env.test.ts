import { expect, test } from 'vitest'
import { buildNoProxyEnv } from './child-env.ts'

test.each([
  [{}, 'gw', 'gw'],
  [{ NO_PROXY: 'a,b' }, 'a,b,gw', 'a,b,gw'],
  [{ NO_PROXY: 'a', no_proxy: 'b' }, 'a,gw', 'b,gw'],
  [{ no_proxy: 'a, gw' }, 'a, gw', 'a, gw'],
  [{ NO_PROXY: '*' }, '*', '*'],
])('the gateway host is added to NO_PROXY and no_proxy of %j', (env, NO_PROXY, no_proxy) => {
  expect(buildNoProxyEnv(env, 'http://gw:8080')).toMatchObject({ NO_PROXY, no_proxy })
})
