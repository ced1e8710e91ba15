import assert from 'node:assert/strict'
import type { BudgetInput, BudgetUsage, BudgetView } from '../../src/protocol/budget.ts'
import type { ClientResponse } from './client.ts'
import type { SimGateway } from './gateway.ts'
import { OPERATOR_TOKEN } from './secrets.ts'

const BUDGETS_PATH = '/control/v3/budgets'

/** An operator who manages budgets over the gateway's control plane. `replica` defaults to the first gateway. */
export class SimBudgets {
  readonly #gateway: SimGateway

  constructor(gateway: SimGateway) {
    this.#gateway = gateway
  }

  /** Sends a write with the operator token, and returns the response whatever its status. */
  send(method: 'PUT' | 'DELETE', id: string, body?: unknown, replica = this.#gateway): Promise<ClientResponse> {
    return replica.send(OPERATOR_TOKEN, { method, path: `${BUDGETS_PATH}/${id}`, body })
  }

  /** Creates or replaces `budget`, and asserts status 200. */
  async set(budget: BudgetInput, replica = this.#gateway): Promise<BudgetView> {
    const { status, text, json } = await this.send('PUT', budget.id, budget, replica)
    assert.equal(status, 200, text)
    return json.budget
  }

  async remove(id: string, replica = this.#gateway): Promise<void> {
    const { status, text } = await this.send('DELETE', id, undefined, replica)
    assert.equal(status, 200, text)
  }

  async list(replica = this.#gateway): Promise<BudgetView[]> {
    const { status, text, json } = await replica.control('GET', `${BUDGETS_PATH}?usage_limit=100000`)
    assert.equal(status, 200, text)
    return json.budgets
  }

  /** Returns the current usage of budget `id`. `key` selects a value of its `per` dimension. */
  async getUsage(id: string, key: string | null = null, replica = this.#gateway): Promise<BudgetUsage> {
    const usage = (await this.list(replica))
      .find((budget) => budget.id === id)
      ?.usage.find((entry) => entry.key === key)
    assert(usage, `budget ${id} has no usage for the key ${key}`)
    return usage
  }
}
