import { registerScenarioTests } from './_register.ts'

registerScenarioTests(2)
