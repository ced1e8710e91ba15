import { buildMessageBody, readFixtureDirectory, STATE_DIR, scenario } from '../../world/index.ts'
import { assertStoreOpens, CLOCK_OFFSET_MS, EXPECTED, FIXTURE_DIRECTORY } from './_release-0-1-0.ts'

const FILES = readFixtureDirectory(`${FIXTURE_DIRECTORY}/gateway-state`)

export default scenario({
  guarantee: 'A state directory written by 0.1.0 opens with every key, attempt and row, and its live keys still work.',
  seeds: 1,
  async run({ gateway, choose }) {
    gateway.host.jumpClock(CLOCK_OFFSET_MS)
    gateway.host.files.writeAll(STATE_DIR, FILES)
    // Startup rewrites the mint log, so the second start reads the rewritten file.
    const startCount = choose.each('start count', [1, 2])
    for (let index = 0; index < startCount; index++) await gateway.start()

    await assertStoreOpens(
      {
        getJson: async (path) => (await gateway.control('GET', path)).json,
        mintKey: (request) => gateway.mint(request),
        sendMessage: async (token, model) =>
          Number((await gateway.send(token, { body: buildMessageBody(model) })).status),
        readLedger: async () => gateway.ledger(),
      },
      EXPECTED.gateway_state,
    )
  },
})
