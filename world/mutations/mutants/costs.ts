import type { Mutant } from '../mutant.ts'

export default [
  {
    name: "OpenAI's cached tokens are also billed as input",
    file: 'src/gateway/apis/openai.ts',
    find: 'prompt - cacheRead - cacheWrite',
    replace: 'prompt - cacheWrite',
    expectedScenario: 'swarm',
  },
  {
    name: 'a request that the client abandons is recorded as free',
    file: 'src/gateway/proxy/ledger-row.ts',
    find: "outcome.status !== 'refused'",
    replace: "outcome.status !== 'refused' && outcome.status !== 'client-aborted'",
    expectedScenario: 'swarm',
  },
  {
    name: 'an estimate is recorded as an exact cost',
    file: 'src/gateway/proxy/request-cost.ts',
    find: 'isExact && !isEstimate',
    replace: 'isExact',
    expectedScenario: 'missing-usage-is-estimated',
  },
  {
    name: 'the added usage chunk reaches the client',
    file: 'src/gateway/proxy/dispatch.ts',
    find: 'description.options.usageEdit !== null',
    replace: 'false',
    expectedScenario: 'swarm',
  },
  {
    name: 'a compaction iteration is not billed',
    file: 'src/gateway/apis/anthropic-summary.ts',
    find: "['compaction', 'advisor_message']",
    replace: "['advisor_message']",
    expectedScenario: 'billing-rules',
  },
  {
    name: 'a request that continues a stored response fails over',
    file: 'src/gateway/proxy/dispatch.ts',
    find: '&& !description.options.isPinnedToAccount',
    replace: '',
    expectedScenario: 'stored-response-never-fails-over',
  },
  {
    name: "a key for one API may call another API's endpoint",
    file: 'src/gateway/proxy/admission.ts',
    find: 'lease.binding && api.name !== getLeaseApi(lease)',
    replace: 'false',
    expectedScenario: 'openai-refusals-send-nothing',
  },
  {
    name: 'one key may fill the buffer quota',
    file: 'src/gateway/proxy/buffered-body.ts',
    find: 'const KEY_SHARE = 1 / 4',
    replace: 'const KEY_SHARE = 1',
    expectedScenario: 'one-key-cannot-fill-the-buffer',
  },
] satisfies Mutant[]
