// Triggers a violation of each invariant. Mock servers on the gateway and factory hosts cause the violations, because
// the production servers do not.
import { expect, test } from 'vitest'
import { BODY, callMockServer, getViolation, rewriteFile } from '../../fixtures/violations.ts'
import {
  buildJsonResponse,
  buildMessageBody,
  buildMintRequest,
  buildPinPolicy,
  CONTROL_TOKEN,
  getAccountKey,
  PROMPT,
  PROVIDER_KEYS,
  REPO,
  STATE_DIR,
  UPSTREAM_URLS,
  type World,
} from '../index.ts'
import type { InvariantName } from './invariant.ts'

const MINT_LOG_PATH = `${STATE_DIR}/mint.jsonl`
const MUTATIONS_PATH = `/api/gateway/policies/mutations?repo=${REPO}`
const LARGE_TEXT = 'x'.repeat(100_000)

const callProvider = (
  world: World,
  { lane: provider = 'anthropic', key = PROVIDER_KEYS[provider], body = BODY } = {},
) =>
  world.client('gateway').send({ url: `${UPSTREAM_URLS[provider]}/v1/messages`, headers: { 'x-api-key': key }, body })

/** Simulates a gateway that forwards a request without validating it. */
const forwardUncheckedRequest = (world: World, token: string, options = {}, response = [200]) =>
  callMockServer(world, 'gateway', { token, ...options }, () => callProvider(world, options).then(() => response))

const buildRejection = (status: number, code: string) => [status, { error: { message: `${code}: No.` }, detail: code }]

const removeLastLine = (text: string) => text.replace(/[^\n]*\n$/, '')

async function replayMint(world: World, overrides: object) {
  const first = await world.gateway.mint(buildMintRequest('att-1'))
  await callMockServer(world, 'gateway', { path: '/control/v2/keys' }, () => [200, { ...first, ...overrides }])
}

/** Runs `action`, stops the gateway and restores the previous mint log for the next start. */
async function runThenRevertMintLog(world: World, action: () => Promise<unknown>) {
  await world.gateway.ensureStarted()
  const before = world.gateway.host.files.read(MINT_LOG_PATH)
  await action()
  await world.gateway.stop()
  await rewriteFile(world, 'gateway', MINT_LOG_PATH, () => before)
}

async function corruptLedger(
  world: World,
  transform: (text: string) => string,
  action = (token) => world.gateway.send(token),
) {
  await action((await world.gateway.boundKey()).token)
  await world.gateway.stop()
  await rewriteFile(world, 'gateway', world.gateway.settings.ledgerPath, transform)
}

async function corruptWorkspaceFile(world: World, file: string, transform: (text: string) => string) {
  await world.factory.save(buildPinPolicy('a', 'glm-5.3'))
  await rewriteFile(world, 'factory', world.factory.getPaths()[file], transform)
}

async function fakeAcknowledgement(world: World, response: object) {
  await world.factory.save(buildPinPolicy('a', 'glm-5.3'))
  await callMockServer(world, 'factory', { path: MUTATIONS_PATH }, () => [200, response])
}

const mintToken = async (world: World, overrides = {}) => (await world.gateway.boundKey(overrides)).token

/**
 * Simulates a gateway that sends one request to each of `accountIds`, with a key whose pool is `first`, `second` and
 * `foreign`. `respond` builds its response from theirs.
 */
async function forwardToAccounts(
  world: World,
  accountIds: string[],
  { prepare = async () => {}, respond = (responses) => responses.at(-1).json } = {},
) {
  const { accounts } = world
  accounts.configure([{ id: 'first' }, { id: 'second' }, { id: 'unlisted' }, { id: 'foreign', repo_ids: ['other/*'] }])
  const { token } = await accounts.mintKey({
    account_pool: ['first', 'second', 'foreign'],
    fallback_on: ['unavailable'],
  })
  await prepare()
  await callMockServer(world, 'gateway', { token }, async () => {
    const responses = await Array.fromAsync(accountIds, (id) =>
      world.client('gateway').send({ url: `http://${id}.account.test/v1/messages`, body: BODY }),
    )
    return [200, respond(responses)]
  })
}

const failNextAttempt = (world: World) => async () =>
  world.upstream.answerNext(buildJsonResponse(529, { error: 'first' }))

const VIOLATION_CASES: Record<InvariantName, Record<string, (world: World) => Promise<unknown>>> = {
  'one-lease-per-attempt': {
    'a second key': (world) => replayMint(world, { key_id: 'other', token: null }),
    'the token again': (world) => replayMint(world, {}),
  },
  'aborted-key-stops': {
    'a stream that completes after the abort': async (world) => {
      const { key_id, token } = await world.gateway.boundKey()
      const stream = callMockServer(world, 'gateway', { token }, () => world.sleep(2000).then(() => [200]))
      await callMockServer(world, 'gateway', { path: `/control/v1/keys/${key_id}?abort=true` }, () => [200])
      await stream
    },
  },
  'acknowledged-key-survives': {
    'a mint that is lost on restart': (world) => runThenRevertMintLog(world, () => world.gateway.boundKey()),
    'the same, with an unrelated file edited by hand': (world) => {
      world.gateway.host.files.write('/etc/prices.json', '{}')
      return runThenRevertMintLog(world, () => world.gateway.boundKey())
    },
  },
  'revoked-key-stays-dead': {
    'a revocation that is lost on restart': async (world) => {
      const { key_id } = await world.gateway.boundKey()
      await runThenRevertMintLog(world, () => world.gateway.revoke(key_id))
    },
    'a request that was served before the revoke, and is again after it': async (world) => {
      const { key_id, token } = await world.gateway.boundKey()
      await world.gateway.send(token)
      await world.gateway.revoke(key_id)
      await forwardUncheckedRequest(world, token)
    },
  },
  'upstream-sees-bound-model': {
    'another model': async (world) =>
      forwardUncheckedRequest(world, await mintToken(world, { effective_model: 'claude-haiku-4-5' })),
    'another model, in a body that an authorized key has sent too': async (world) => {
      await world.gateway.send(await mintToken(world))
      await forwardUncheckedRequest(world, await mintToken(world, { effective_model: 'claude-haiku-4-5' }))
    },
    'the other provider': async (world) =>
      forwardUncheckedRequest(world, await mintToken(world), { lane: 'zai-harness' }),
    "the other account's key": async (world) =>
      forwardUncheckedRequest(world, await mintToken(world), { key: PROVIDER_KEYS['zai-harness'] }),
    'a token that was never issued': async (world) => forwardUncheckedRequest(world, `${await mintToken(world)}x`),
  },
  'refusal-sends-nothing': {
    'a check after forwarding': async (world) =>
      forwardUncheckedRequest(world, await mintToken(world), {}, buildRejection(409, 'model-not-bound')),
    'a 503 of its own after forwarding': async (world) =>
      forwardUncheckedRequest(world, await mintToken(world), {}, buildRejection(503, 'gateway-busy')),
    'a retry': async (world) => {
      await world.gateway.send(await mintToken(world))
      await callProvider(world)
    },
    'some bytes of a refused body': async (world) =>
      callMockServer(world, 'gateway', { token: await mintToken(world) }, async () => {
        world.client('gateway').open({ url: UPSTREAM_URLS.anthropic }).outgoing.write(BODY.slice(0, 9))
        await world.until(() => world.upstream.requests.length)
        return buildRejection(409, 'model-not-bound')
      }),
    'some bytes of a bound body that is still arriving': async (world) => {
      world.gateway.open(await mintToken(world)).outgoing.write(BODY.slice(0, 9))
      world.client('gateway').open({ url: UPSTREAM_URLS.anthropic }).outgoing.write(BODY.slice(0, 9))
      await world.until(() => world.upstream.requests.length)
    },
  },
  'account-is-within-lease': {
    'an account outside the pool': (world) => forwardToAccounts(world, ['unlisted']),
    'an account of another repository': (world) => forwardToAccounts(world, ['foreign']),
  },
  'billed-at-most-once': {
    'a failover after a success': (world) => forwardToAccounts(world, ['first', 'second']),
    'a second attempt on one account': (world) =>
      forwardToAccounts(world, ['first', 'second', 'first'], {
        async prepare() {
          world.upstream.answerAll(() => buildJsonResponse(529, {}))
          // Unrelated traffic, so that the total number of attempts stays within its limit.
          await world.gateway.send(await mintToken(world, { effective_model: 'glm-5.3' }), {
            body: buildMessageBody('glm-5.3'),
          })
        },
      }),
  },
  'response-is-from-one-attempt': {
    'a response that joins two attempts': (world) =>
      forwardToAccounts(world, ['first', 'second'], {
        prepare: failNextAttempt(world),
        respond: ([first, second]) => ({ ...first.json, ...second.json }),
      }),
  },
  'disabled-account-gets-nothing': {
    'a request after the acknowledgement': (world) =>
      forwardToAccounts(world, ['first'], { prepare: () => world.accounts.setState('first', 'disabled') }),
  },
  'no-secret-leaks': {
    "an account's key in a file": (world) => rewriteFile(world, 'gateway', '/notes', () => getAccountKey('main')),
    'a key in a file': async (world) => {
      const token = await mintToken(world)
      await rewriteFile(world, 'gateway', `${STATE_DIR}/notes`, () => token)
    },
    'a prompt in a log': (world) => world.gateway.host.run(async ({ log }) => log.info({ a: 1, b: 2, PROMPT }, 'sent')),
    'a token in the trace': async (world) => world.note(CONTROL_TOKEN),
    'a provider key in a view': (world) => callMockServer(world, 'factory', {}, () => [200, PROVIDER_KEYS]),
    "a client's key sent to the provider": async (world) => {
      const token = await mintToken(world)
      await forwardUncheckedRequest(world, token, { key: token })
    },
  },
  'revisions-only-rise': {
    'one revision twice': (world) => fakeAcknowledgement(world, { revision: 1 }),
    'the same, in a large response': (world) => fakeAcknowledgement(world, { revision: 1, LARGE: LARGE_TEXT }),
  },
  'acknowledged-write-survives': {
    'a write that was never stored': (world) => fakeAcknowledgement(world, { revision: 2 }),
    'the same, in a large response': (world) => fakeAcknowledgement(world, { revision: 2, LARGE: LARGE_TEXT }),
    'a lost record': (world) => corruptWorkspaceFile(world, 'audit', removeLastLine),
    'the right revision with other policies': (world) =>
      corruptWorkspaceFile(world, 'snapshot', (text) => text.replace('glm-5.3', 'glm-5.2')),
  },
  'one-record-per-revision': {
    'a duplicate record': (world) => corruptWorkspaceFile(world, 'audit', (text) => text + text),
  },
  'no-open-journal': {
    'a journal that no start closes': (world) => corruptWorkspaceFile(world, 'journal', () => '{'),
  },
  'one-row-per-request': {
    'a lost row': (world) => corruptLedger(world, removeLastLine),
    'a duplicate row': (world) => corruptLedger(world, (text) => text + text),
    'no row for a refusal': (world) =>
      corruptLedger(world, removeLastLine, (token) => world.gateway.send(token, { body: buildMessageBody('glm-5.3') })),
  },
  'forwarded-request-has-a-row': {
    'no row for a client that disconnected': (world) =>
      corruptLedger(world, removeLastLine, async (token) => {
        world.upstream.answerNext({ termination: 'stall' })
        const call = world.gateway.open(token)
        call.outgoing.end(BODY)
        await call.head
        call.outgoing.destroy()
      }),
  },
  'cost-equals-bill': {
    'an exact cost that differs': (world) => corruptLedger(world, (text) => text.replace('0.0089775', '0.0089')),
    'an exact cost without a response': (world) => corruptLedger(world, (text) => text.replace('"req_1"', 'null')),
    'an estimate that is not marked': (world) => corruptLedger(world, (text) => text.replace('0.0089775', 'null')),
    'a billed request recorded as free': (world) =>
      corruptLedger(world, (text) => text.replace('0.0089775', '0').replace('"req_1"', 'null')),
  },
  'nothing-in-flight': {
    'a response that never ends': async (world) => {
      world.upstream.answerNext({ termination: 'stall' })
      world.gateway.open(await mintToken(world)).outgoing.end(BODY)
    },
  },
}

for (const [name, cases] of Object.entries(VIOLATION_CASES)) {
  test.each(Object.entries(cases))(`${name} catches %s`, async (_, causeViolation) => {
    expect(await getViolation(causeViolation)).toMatchObject({ kind: 'invariant', name })
  })
}

test.each(
  Object.entries({
    "a provider's own 4xx that has a detail": async (world: World) => {
      world.upstream.answerNext(buildJsonResponse(404, { detail: 'Not Found' }))
      await world.gateway.send(await mintToken(world))
    },
    'a mint request that begins with white space': async ({ gateway }: World) => {
      const body = `\n${JSON.stringify(buildMintRequest('att-1'))}`
      const minted = await gateway.control('POST', '/control/v2/keys', body, { 'content-type': 'application/json' })
      await gateway.send(minted.json.token)
    },
  }),
)('%s violates no invariant', async (_, run) => {
  expect(await getViolation(run)).toBeNull()
})
