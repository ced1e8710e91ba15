import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { type Browser, chromium } from 'playwright-core'

const EXECUTABLE_NAMES = ['chromium', 'chromium-browser', 'google-chrome']
const OFFLINE_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
]

/** Launches the Chromium on `PATH` with a temporary profile. Every host but 127.0.0.1 fails to resolve. */
export function launchChromium(): Promise<Browser> {
  const directories = (process.env.PATH ?? '').split(delimiter)
  const executablePath = EXECUTABLE_NAMES.flatMap((name) => directories.map((directory) => join(directory, name))).find(
    existsSync,
  )
  if (!executablePath) throw new Error(`none of ${EXECUTABLE_NAMES.join(', ')} is on the PATH`)
  return chromium.launch({ executablePath, args: OFFLINE_FLAGS })
}
