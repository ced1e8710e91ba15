import { type ClientResponse, OPERATOR_TOKEN } from '../../world/index.ts'

export { POLICIES_PATH } from '../workspace/_fixture.ts'

export const CANARY_PATH = '/api/gateway/canary'
export const OTHER_REPO = 'acme/other'
export const OPERATOR_HEADERS = { authorization: `Bearer ${OPERATOR_TOKEN}` }

/** The smallest mutation that an empty workspace accepts. */
export const MINIMAL_MUTATION = { kind: 'rollback', expected_revision: 0, target_revision: 0 }

/** Formats the status and error code of a response, such as `200` or `403 workspace-disabled`. */
export const formatOutcome = ({ status, json }: ClientResponse): string => `${status} ${json?.code ?? ''}`.trim()
