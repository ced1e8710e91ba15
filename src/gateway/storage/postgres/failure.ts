import type { StoreUnavailable } from '../../../io/outage.ts'
import { Failure } from '../../../protocol/failure.ts'

const HINT_BY_ERROR_CODE: Record<string, string> = {
  '28P01': 'check the user and password in GATEWAY_DATABASE_URL',
  '28000': 'check the user in GATEWAY_DATABASE_URL, and that pg_hba.conf allows it',
  '3D000': 'create the database that GATEWAY_DATABASE_URL names',
  '42501': 'let the user create tables in its schema',
  '25006': 'point GATEWAY_DATABASE_URL at the primary, not a standby',
  ENOENT: 'check the certificate files and the socket directory that GATEWAY_DATABASE_URL names',
  'no-tls': 'turn ssl on in PostgreSQL, or check sslmode in GATEWAY_DATABASE_URL',
  ERR_INVALID_URL: 'percent-encode any special character in the password',
}

/** Explains why the database cannot be used, without quoting its URL. */
export function toDatabaseFailure(error: StoreUnavailable): Failure {
  const hint =
    HINT_BY_ERROR_CODE[error.code] ?? 'check that PostgreSQL is up, and the host, port and sslmode in the URL'
  return new Failure('refused', `cannot use the database at GATEWAY_DATABASE_URL (${error.code})`, hint)
}
