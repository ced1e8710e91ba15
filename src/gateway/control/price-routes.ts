import * as z from 'zod'
import { createJsonResponse } from '../../io/http-server.ts'
import { isLegacyAccountId, servesModel } from '../../protocol/account.ts'
import { MAX_MODEL_LENGTH, providerSchema } from '../../protocol/model.ts'
import { createBoundedStringSchema } from '../../protocol/text.ts'
import { buildPricesView } from '../pricing/price-view.ts'
import type { GatewayContext } from './context.ts'
import type { Routes } from './control-plane.ts'
import { parseRequestInput } from './response.ts'

const MAX_MODELS_PER_QUERY = 200

const pricesQuerySchema = z.strictObject({
  model: z.array(createBoundedStringSchema(MAX_MODEL_LENGTH)).max(MAX_MODELS_PER_QUERY),
  provider: providerSchema.optional(),
})

export function createPriceRoutes({ prices, accounts, ports }: GatewayContext): Routes {
  // A legacy account accepts every model id, so it does not identify a model's provider.
  const listProviders = (model: string): string[] => [
    ...new Set(
      accounts.registry
        .listAccounts()
        .filter((account) => !isLegacyAccountId(account.id) && servesModel(account, model))
        .map(({ provider }) => provider),
    ),
  ]
  return {
    'GET /control/v3/prices': {
      access: 'read',
      async handle({ query }) {
        const input = { ...Object.fromEntries(query), model: query.getAll('model') }
        const { model: models, provider } = parseRequestInput(pricesQuerySchema, input)
        return createJsonResponse(
          buildPricesView(prices.table, { models, provider, listProviders }, ports.clock.nowMs()),
        )
      },
    },
  }
}
