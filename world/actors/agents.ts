import { basename } from 'node:path/posix'
import { PassThrough } from 'node:stream'
import type { Child, Env, ExitStatus, Launcher, LaunchOptions } from '../../src/ports.ts'
import type { Process } from '../core/process.ts'
import { createSystemError } from '../disk/operation.ts'
import type { Host } from '../host.ts'
import { UPSTREAM_URLS } from '../providers/mock-provider.ts'
import { resolveMainModel, resolveSubagentModel } from './agent-model.ts'
import { resolveAgentTarget } from './agent-target.ts'
import { Client, type ClientResponse, type SendOptions } from './client.ts'
import { buildApiRequest, buildMessageBody } from './requests.ts'

/** A mock agent in its own simulated process: Codex or opencode by its program name, and otherwise Claude Code. */
export class SimAgent {
  readonly argv: readonly string[]
  readonly env: Env
  readonly process: Process
  readonly pipes = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() }
  readonly requests: Array<{ model: string; response: ClientResponse | null }> = []
  readonly signals: NodeJS.Signals[] = []
  /** If true, the agent ignores every signal except SIGKILL. */
  ignoresSignals = false
  /** Null while the agent is running. */
  exit: ExitStatus | null = null

  constructor({ argv, env }: LaunchOptions, process: Process) {
    this.argv = argv
    this.env = env
    this.process = process
  }

  /**
   * Sends one streaming request for `options.model` (a full id, as a hook passes it), else for the model that
   * `options.subagent` resolves to, else for the main model. Returns null if the connection fails.
   */
  async sendRequest(options: { subagent?: string; model?: string } = {}): Promise<ClientResponse | null> {
    const { argv, env } = this
    const target = resolveAgentTarget(argv, env)
    if (target) {
      const model = options.model ?? target.model
      const { path, body } = buildApiRequest(target.api, model, { stream: true })
      const headers = { authorization: target.token && `Bearer ${target.token}` }
      return this.#recordRequest(model, { url: target.baseUrl + path.slice('/v1'.length), headers, body })
    }
    const model =
      options.model ?? (options.subagent ? resolveSubagentModel(options.subagent, env) : resolveMainModel(argv, env))
    return this.#recordRequest(model, {
      url: `${(env.ANTHROPIC_BASE_URL ?? UPSTREAM_URLS.anthropic).replace(/^https:/, 'http:')}/v1/messages?beta=true`,
      headers: {
        'anthropic-version': '2023-06-01',
        'accept-encoding': 'gzip, deflate, br, zstd',
        authorization: env.ANTHROPIC_AUTH_TOKEN ? `Bearer ${env.ANTHROPIC_AUTH_TOKEN}` : undefined,
        'x-api-key': env.ANTHROPIC_API_KEY || undefined,
      },
      body: buildMessageBody(model, { stream: true }),
    })
  }

  async #recordRequest(model: string, options: SendOptions): Promise<ClientResponse | null> {
    const request: SimAgent['requests'][number] = { model, response: null }
    this.requests.push(request)
    request.response = await new Client(this.process).send(options).catch(() => null)
    return request.response
  }
}

/** Returns the exit code. */
export type AgentBehaviour = (agent: SimAgent) => Promise<number>

const sendOneRequest: AgentBehaviour = async (agent) => {
  const response = await agent.sendRequest()
  const isServed = response?.status === 200 && response.complete
  if (isServed) agent.pipes.stdout.write(`Hello from ${agent.requests[0]?.model}.\n`)
  return isServed ? 0 : 1
}

/** Implements the `Launcher` port. Launching a program named `missing` fails with ENOENT. */
export class Agents {
  /** Every launched agent, in launch order. */
  readonly launched: SimAgent[] = []
  #behaviour = sendOneRequest

  /** Sets the behaviour of agents launched later. By default, an agent sends one request and exits. */
  behave(behaviour: AgentBehaviour): void {
    this.#behaviour = behaviour
  }

  createLauncherPort(host: Host, parent: Process): Launcher {
    const parentStartedMs = host.context.scheduler.elapsedMs
    return {
      launch: (launch) =>
        new Promise((resolve, reject) =>
          parent.ports.clock.setTimeout(1, () => {
            if (basename(launch.argv[0] ?? '') === 'missing') return reject(createSystemError('ENOENT', 'spawn'))
            resolve(this.#startAgent(host, parent, launch))
            host.context.emit('launch', { argv: launch.argv, env: launch.env, parentId: parent.id, parentStartedMs })
          }),
        ),
    }
  }

  #startAgent(host: Host, parent: Process, launch: LaunchOptions): Child {
    const { context, name } = host
    const agent = new SimAgent(launch, host.startProcess())
    this.launched.push(agent)
    context.recordEvent('note', name, `launches ${launch.argv.join(' ').slice(0, 120)}`)
    if (launch.stdio === 'inherit') agent.pipes.stdout.resume()

    const terminateAgent = (exit: ExitStatus) => {
      agent.exit ??= exit
      agent.process.terminate('exit')
    }
    const exited = new Promise<ExitStatus>((resolve) =>
      agent.process.onExit(() => {
        const exit = agent.exit ?? { code: null, signal: 'SIGKILL' }
        agent.exit = exit
        context.recordEvent('note', name, `agent ends with ${exit.signal ?? exit.code}`)
        parent.ports.clock.setImmediate(() => {
          agent.pipes.stdout.end()
          agent.pipes.stderr.end()
          resolve(exit)
        })
      }),
    )
    // The real launcher's watchdog kills the child when its parent dies.
    agent.process.onExit(parent.onExit(() => terminateAgent({ code: null, signal: 'SIGKILL' })))
    const behaviour = this.#behaviour
    agent.process.ports.clock.setTimeout(
      1,
      () => void behaviour(agent).then((code) => terminateAgent({ code, signal: null })),
    )
    return {
      pipes: launch.stdio === 'pipe' ? agent.pipes : null,
      exited,
      signal(signal) {
        if (!parent.isAlive) return
        agent.signals.push(signal)
        if (signal === 'SIGKILL' || !agent.ignoresSignals) terminateAgent({ code: null, signal })
      },
    }
  }
}
