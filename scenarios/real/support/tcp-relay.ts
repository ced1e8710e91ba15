import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

/**
 * Starts a loopback TCP proxy between a gateway and `databaseUrl` that can drop an acknowledgement or all client data.
 */
export async function startRelay(databaseUrl: string) {
  const url = new URL(databaseUrl)
  const targetPort = Number(url.port)
  const sockets = new Set<Socket>()
  let isUnresponsive = false
  let triggerText: string | null = null

  const server = createServer((client) => {
    const database = connect(targetPort, '127.0.0.1')
    let shouldDropResponse = false
    for (const socket of [client, database]) {
      sockets.add(socket.setNoDelay())
      socket.on('error', () => {})
      socket.on('close', () => {
        sockets.delete(socket)
        client.destroy()
        database.destroy()
      })
    }
    client.on('data', (bytes) => {
      if (triggerText !== null && bytes.includes(triggerText)) [shouldDropResponse, triggerText] = [true, null]
      if (!isUnresponsive) database.write(bytes)
    })
    database.on('data', (bytes) => {
      // The server sends ReadyForQuery only after the commit.
      if (shouldDropResponse && bytes.includes('Z\0\0\0\x05I')) client.destroy()
      else if (!shouldDropResponse) client.write(bytes)
    })
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  url.port = String((server.address() as AddressInfo).port)

  return {
    url: url.href,
    /**
     * The next statement that contains `text` commits, and its connection closes before the client receives the
     * acknowledgement.
     */
    dropAcknowledgement(text: string) {
      triggerText = text
    },
    /** While `shouldDropData` is true, connections are accepted but nothing is forwarded to the database. */
    setUnresponsive(shouldDropData: boolean) {
      isUnresponsive = shouldDropData
    },
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}
