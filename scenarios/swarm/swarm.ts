import { scenario, type World } from '../../world/index.ts'
import { startFaults } from './_faults.ts'
import { type Feature, runSteps } from './_feature.ts'
import { Meter } from './_meter.ts'
import { Swarm } from './_swarm.ts'
import { checkViews } from './_views.ts'
import { FEATURES } from './features/index.ts'

const MAIN_STEP_COUNT = 18
const OTHER_STEP_COUNT = 6
/** Longer than the interval at which the gateway deletes expired records. */
const IDLE_MS = 11 * 60_000

/** Chooses one main feature, and in a third of the runs a second one. */
function chooseFeatures({ choose }: World, features: readonly Feature[]): Feature[] {
  const chooseFeature = (label: string) => {
    const name = choose.oneOf(
      label,
      features.map((feature) => feature.name),
    )
    return features.find((feature) => feature.name === name) as Feature
  }
  const mainFeature = chooseFeature('feature')
  return [
    ...new Set(choose.chance('two features', 1 / 3) ? [mainFeature, chooseFeature('second feature')] : [mainFeature]),
  ]
}

const createSwarmScenario = (availableFeatures: readonly Feature[]) =>
  scenario({
    guarantee:
      'Under any mix of faults, no operator, spawn or client gets a wrong answer, and all works again once they stop.',
    adr: ['0140 D3', '0140 D4', '0141 D1', '0141 D3', '0141 D4', '0141 D5'],
    stores: ['file', 'postgres'],
    sometimes: availableFeatures.flatMap((feature) => feature.sometimes),
    seeds: 100,
    async run(world) {
      const { choose, factory, gateway, store } = world
      const features = chooseFeatures(world, availableFeatures)
      gateway.env = { ...gateway.env, GATEWAY_DRAIN_SECONDS: `${choose.oneOf('drain seconds', [60, 0])}` }
      if (store === 'postgres' && choose.chance('two replicas', 0.6)) gateway.addReplica()
      const services = [...gateway.replicas, ...(features.some(({ usesFactory }) => usesFactory) ? [factory] : [])]
      const swarm = new Swarm(world, features.length === 1)
      const workloads = features.map(({ name, stepArbitrary, createDriver }, index) => ({
        driver: createDriver(swarm),
        steps: choose.listFrom(`${name} step`, stepArbitrary, index === 0 ? MAIN_STEP_COUNT : OTHER_STEP_COUNT),
      }))
      await Promise.all(services.map((service) => service.start()))
      for (const { driver } of workloads) await driver.prepareInitialState?.()

      const meter = new Meter()
      const stopFaults = startFaults(swarm, services, meter)
      await Promise.all(workloads.map(({ driver, steps }) => runSteps(world, steps, driver.actions)))
      await stopFaults()
      if (choose.chance('idles', 0.1)) await world.sleep(IDLE_MS)

      for (const { driver } of workloads) await driver.checkFinalState?.()
      for (const row of gateway.ledger()) meter.checkRow(row)
      await checkViews(world)
    },
  })

export default createSwarmScenario(FEATURES)
