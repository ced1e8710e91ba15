import type { Env } from '../../ports.ts'
import type { HealthView } from '../../protocol/views.ts'
import { getOperatorToken, isLoopback } from '../api/write-gate.ts'
import { CONTROL_TOKEN_VARIABLE, describeGatewayError, type GatewayResponse } from '../gateway-client.ts'
import type { Settings } from '../settings/schema.ts'
import { createFailedCheck, createPassedCheck, createWarningCheck, type DiagnosticCheck } from './check.ts'

/** `auditResponse` is the gateway's response to a read with the operator token. */
export function checkOperatorToken(
  env: Env,
  settings: Settings,
  auditResponse: GatewayResponse<unknown>,
): DiagnosticCheck {
  const name = 'operator token'
  const token = getOperatorToken(env)
  if (!token)
    return createWarningCheck(
      name,
      'is not set, so policy cannot be written from here',
      'export the HYDRAFLOW_OPERATOR_TOKEN that `hfroute init` prints',
    )
  if (token === env[CONTROL_TOKEN_VARIABLE]?.trim())
    return createWarningCheck(
      name,
      'is the same as the control token',
      'give each its own value; `hfroute init` prints both',
    )
  if (!isLoopback(settings.dashboard_host))
    return createWarningCheck(
      name,
      'is set, but dashboard_host is not loopback, so every write is refused',
      'set dashboard_host to 127.0.0.1',
    )
  if (auditResponse.source_state === 'invalid' && auditResponse.status === 401)
    return createWarningCheck(
      name,
      'is set, but the gateway does not accept it, so budgets and account states cannot be written',
      'start the gateway with the same value in GATEWAY_OPERATOR_TOKEN',
    )
  return createPassedCheck(name, 'is set')
}

export function checkControlToken(accounts: GatewayResponse<unknown>, baseUrl: string): DiagnosticCheck {
  const name = 'control token'
  if (accounts.source_state === 'available') return createPassedCheck(name, 'is accepted by the gateway')
  if (accounts.source_state === 'unreachable')
    return createWarningCheck(name, 'is set, but could not be verified', 'see the gateway check')
  const { cause, hint } = describeGatewayError(accounts, baseUrl)
  return createFailedCheck(name, cause, hint)
}

export function checkGateway(health: GatewayResponse<HealthView>, baseUrl: string): DiagnosticCheck {
  if (health.source_state !== 'available') {
    const { cause, hint } = describeGatewayError(health, baseUrl)
    return createFailedCheck(
      'gateway',
      cause,
      health.source_state === 'invalid' ? 'check that gateway_base_url names a gateway' : hint,
    )
  }
  const { status, problems } = health.data
  if (status !== 'ok')
    return createFailedCheck(
      'gateway',
      `${baseUrl} is degraded: ${String(problems ?? 'no reason given')}`,
      "see the gateway's log",
    )
  const { protocol, hostname } = new URL(baseUrl)
  if (protocol === 'http:' && !isLoopback(hostname))
    return createWarningCheck(
      'gateway',
      `${baseUrl} is up, but tokens and prompts cross the network unencrypted`,
      'put it behind TLS',
    )
  return createPassedCheck('gateway', `${baseUrl} is up`)
}
