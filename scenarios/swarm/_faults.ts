import type { Service } from '../../world/actors/service.ts'
import type { DiskOperation } from '../../world/index.ts'
import { type Meter, UPSTREAM_FAULTS } from './_meter.ts'
import type { Swarm } from './_swarm.ts'

const RATE_MULTIPLIERS = [1, 0.3, 3]
const ROUND_MS = 37
const MAX_ROUNDS = 50
const RESTART_DELAY_MS = 30
/** Longer than the retry interval of a failed lease store or ledger. */
const RECOVERY_MS = 6000

const isSync = ({ call }: DiskOperation) => call.startsWith('sync')

/** Returns the faults that start at a chosen time, by label. Each resolves when its effect has ended. */
function createTimedFaults(swarm: Swarm, services: Service[]): Record<string, () => unknown> {
  const { choose, network, database, store, sleep } = swarm.world
  const chooseService = () => {
    const hostName = choose.oneOf(
      'struck host',
      services.map(({ host }) => host.name),
    )
    return services.find(({ host }) => host.name === hostName) as Service
  }
  const waitForOutage = () => sleep(choose.oneOf('outage lasts', [200, 700, 2500]))
  const commonFaults = {
    kills: () => chooseService().host.kill(),
    'power cuts': () => chooseService().host.powerCut(choose.oneOf('power cut loses', ['all', 'some'])),
    'graceful stops': () =>
      chooseService()
        .stop()
        .catch((error: unknown) => swarm.assertExpectedFailure(error)),
    'clock jumps'() {
      swarm.hasClockJumped = true
      chooseService().host.jumpClock(choose.oneOf('clock jump', [60_000, -60_000, 7_200_000, -7_200_000]))
    },
    async partitions() {
      const peers = ['factory', 'client', 'anthropic.test', 'zai.test', ...(store === 'postgres' ? ['database'] : [])]
      network.partition('gateway', choose.oneOf('cut off from', peers))
      await sleep(choose.oneOf('partition lasts', [200, 15_000, 45_000]))
      network.heal()
    },
    'lost replies': () => network.loseReply(({ to }) => to !== 'database'),
    async 'full disks'() {
      const pathPart = choose.oneOf('full for', ['/', 'requests.jsonl', 'mint.jsonl'])
      const fault = chooseService().host.faults.fill(({ path }) => path.includes(pathPart))
      await waitForOutage().then(fault.stop)
    },
  }
  const databaseFaults = {
    async 'database outages'() {
      database.kill()
      await waitForOutage().then(() => database.start())
    },
    async 'read-only database'() {
      database.setReadOnly(true)
      await waitForOutage().then(() => database.setReadOnly(false))
    },
    async 'slow statements'() {
      const hold = database.faults.hold()
      await waitForOutage().then(hold.release)
    },
  }
  return store === 'postgres' ? { ...commonFaults, ...databaseFaults } : commonFaults
}

/**
 * Enables a subset of the faults, each at a rate chosen by the seed, and sets `swarm.mayFail` if one can make a call
 * fail. Disabling most faults in each run lets the enabled ones reach deeper states.
 * @param meter Responds to upstream requests. Without it, the run has none.
 * @returns A function that ends the faults, may cut the power a last time, and waits until `services` have recovered.
 */
export function startFaults(swarm: Swarm, services: Service[], meter?: Meter): () => Promise<void> {
  const { choose, database, store, upstream, sleep, weather } = swarm.world
  const stopped = Promise.withResolvers<void>()
  let isRunning = true
  const enabledShare = choose.oneOf('share of faults', [0.15, 0.08, 0.25])
  const chooseFaultRate = (fault: string, baseRate: number) => {
    if (!choose.chance(fault, enabledShare)) return 0
    swarm.mayFail = true
    return baseRate * choose.oneOf(`${fault} rate`, RATE_MULTIPLIERS)
  }

  const [networkDelay, diskDelay, split] = ['network delays', 'disk delays', 'splits'].map((label) =>
    choose.oneOf(label, [0, 0.1, 0.5]),
  )
  weather({ networkDelay, diskDelay, split, reset: chooseFaultRate('resets', 0.01) })

  const probabilities = {
    crash: chooseFaultRate('crashes at disk calls', 0.015),
    full: chooseFaultRate('ENOSPC', 0.02),
    io: chooseFaultRate('EIO', 0.008),
    sync: chooseFaultRate('failed syncs', 0.06),
  }
  const faultHandles = services.flatMap(({ host: { faults } }) => [
    faults.crashAnywhere({ probability: probabilities.crash }),
    faults.failAnywhere({ probability: probabilities.full, kinds: ['ENOSPC'] }),
    faults.failAnywhere({ probability: probabilities.io, kinds: ['EIO'] }),
    faults.failAnywhere({ probability: probabilities.sync, kinds: ['EIO'], match: isSync }),
  ])
  if (store === 'postgres') {
    const kinds = ['reset-before', 'reset-after', 'error'] as const
    faultHandles.push(
      database.faults.failAnywhere({ probability: chooseFaultRate('failed statements', 0.08), kinds }),
      database.faults.crashAnywhere({ probability: chooseFaultRate('crashes at statements', 0.02) }),
    )
  }

  const upstreamFaultProbability = meter ? chooseFaultRate('upstream trouble', 0.2) : 0
  if (meter)
    upstream.answerAll((request) => {
      const response = swarm.responders
        .values()
        .map((respond) => respond(request))
        .find(Boolean)
      if (response) return response
      const hasFault = isRunning && choose.chance('upstream fails', upstreamFaultProbability)
      return meter.createResponse(request, hasFault ? choose.oneOf('upstream failure', UPSTREAM_FAULTS) : null)
    })

  const timedFaults = Object.entries(createTimedFaults(swarm, services))
    .map(([label, injectFault]) => ({ label, injectFault, probability: chooseFaultRate(label, 0.05) }))
    .filter(({ probability }) => probability > 0)

  async function injectTimedFaults(): Promise<void> {
    const activeFaults: unknown[] = []
    for (let round = 0; isRunning && timedFaults.length > 0 && round < MAX_ROUNDS; round++) {
      await sleep(ROUND_MS)
      for (const { label, injectFault, probability } of timedFaults)
        if (isRunning && choose.chance(`${label} now`, probability)) activeFaults.push(injectFault())
    }
    await Promise.all(activeFaults)
  }

  // Restarts `service` whenever its process exits, as systemd does. The delay doubles after each failed start.
  async function restartOnExit(service: Service): Promise<void> {
    for (let delayMs = RESTART_DELAY_MS; isRunning; delayMs = service.isUp ? RESTART_DELAY_MS : delayMs * 2) {
      await Promise.race([stopped.promise, service.process?.rejectOnExit(stopped.promise).catch(() => sleep(delayMs))])
      if (isRunning) await service.start().catch((error: unknown) => swarm.assertExpectedFailure(error))
    }
  }

  const backgroundTasks = Promise.all([injectTimedFaults(), ...services.map(restartOnExit)])
  return async () => {
    isRunning = false
    stopped.resolve()
    for (const fault of faultHandles) fault.stop()
    weather({ reset: 0 })
    await backgroundTasks
    swarm.world.network.heal()

    swarm.world.note('faults stop; everything must work again')
    const powerCutDelayMs = choose.oneOf('last power cut after', [null, 0, RECOVERY_MS])
    if (powerCutDelayMs !== null) {
      await sleep(powerCutDelayMs)
      for (const { host } of services) host.powerCut(choose.oneOf('last power cut loses', ['all', 'some']))
    }
    for (const service of services) if (!service.isUp) await service.start()
    await sleep(RECOVERY_MS)
    swarm.mayFail = false
  }
}
