import { chmodSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createTempDirectory, startProgram } from './hfroute.ts'
import { findFreePort } from './postgres.ts'

/** Starts PgBouncer in front of `databaseUrl` on a free loopback port, and returns the URL to use instead. */
export async function startPgBouncer(databaseUrl: string, settings: Record<string, string | number>): Promise<string> {
  const url = new URL(databaseUrl)
  const [directory, port] = [createTempDirectory(), await findFreePort()]
  const [configPath, usersPath] = [join(directory, 'pgbouncer.ini'), join(directory, 'users.txt')]
  const allSettings = {
    listen_addr: '127.0.0.1',
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'trust',
    auth_file: usersPath,
    // PgBouncer refuses to run as root.
    ...(process.getuid?.() === 0 && { user: 'nobody' }),
    ...settings,
  }
  const lines = Object.entries(allSettings).map(([name, value]) => `${name} = ${value}`)
  chmodSync(directory, 0o755)
  writeFileSync(usersPath, `"${url.username}" ""\n`)
  writeFileSync(configPath, ['[databases]', `* = host=127.0.0.1 port=${url.port}`, '[pgbouncer]', ...lines].join('\n'))
  const pgbouncer = startProgram(['pgbouncer', configPath], { env: { PATH: `${process.env.PATH}:/usr/sbin` } })
  await pgbouncer.waitForOutput(/process up/)
  url.port = String(port)
  return url.href
}
