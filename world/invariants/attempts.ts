import type { Exchange } from '../network/exchange.ts'

/** Returns the response body of a mock provider, which writes each HTTP chunk with its own framing. */
function decodeUpstreamBody({ response }: Exchange): Buffer {
  const decodeChunk = (chunk: Buffer) => {
    const [prefix, size = ''] = /^([0-9a-f]+)\r\n/.exec(chunk.toString('latin1', 0, 12)) ?? []
    const isFramed = prefix && chunk.length === prefix.length + Number.parseInt(size, 16) + 2
    return isFramed ? chunk.subarray(prefix.length, -2) : chunk
  }
  return Buffer.concat(response.map(decodeChunk))
}

/** True unless the provider has sent an error status, which it does not bill. */
export const isBillable = (attempt: Exchange): boolean => (attempt.sentStatus ?? 0) < 400

/** True if the status and body that `client` has received so far all come from `attempt`. */
export function isResponseFromAttempt(client: Exchange, attempt: Exchange): boolean {
  const received = Buffer.concat(client.response)
  return (
    client.sentStatus === attempt.sentStatus &&
    decodeUpstreamBody(attempt).subarray(0, received.length).equals(received)
  )
}
