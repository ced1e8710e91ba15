// The demo agent: a real child process that selects its model as Claude Code does and requests one response. With
// `--loop` it repeats the request until the gateway refuses it.
import { resolveMainModel } from '../../../world/actors/agent-model.ts'

const { argv, env } = process
const mainModel = resolveMainModel(argv, env)

async function requestMessage(model: string | undefined): Promise<{ ok: boolean; text: string }> {
  const response = await fetch(`${env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: 'POST',
    headers: { authorization: `Bearer ${env.ANTHROPIC_AUTH_TOKEN}`, 'content-type': 'application/json' },
    body: JSON.stringify({ model, max_tokens: 4096, messages: [{ role: 'user', content: 'Say hello.' }] }),
  })
  const body = await response.json()
  const { ok, status } = response
  return { ok, text: ok ? body.content[0].text : `Asked for ${model}: ${status} ${body.detail}.` }
}

let [response, requestCount] = [await requestMessage(mainModel), 1]
if (argv.includes('--loop')) {
  for (; response.ok; requestCount += 1) response = await requestMessage(mainModel)
  console.log(`${requestCount - 1} requests were served, and then:`)
}
console.log(response.text)
if (argv.includes('--also')) console.log((await requestMessage(argv[argv.indexOf('--also') + 1])).text)
