import { extname, join } from 'node:path'
import { readBytes } from '../../io/files.ts'
import type { HttpRequest, HttpResponse, RouteTable } from '../../io/http-server.ts'
import type { Disk } from '../../ports.ts'
import { createApiError } from './errors.ts'

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml; charset=utf-8',
}

/** Serves the built console from `directory`: index.html, and assets with content-hashed file names. */
export function createConsoleRoutes(
  disk: Disk,
  directory: string | undefined,
): RouteTable<(request: HttpRequest) => Promise<HttpResponse>> {
  async function serveFile(name: string, cacheControl: string): Promise<HttpResponse | null> {
    const body = directory && (await readBytes(disk, join(directory, name)))
    if (!body) return null
    const contentType = CONTENT_TYPES[extname(name)] ?? 'application/octet-stream'
    return { status: 200, body, headers: { 'content-type': contentType, 'cache-control': cacheControl } }
  }

  return {
    'GET /': async () => {
      const page = await serveFile('index.html', 'no-store')
      if (!page) throw createApiError('not-found', 'the console has not been built', 'run `npm run build`')
      return page
    },
    'GET /assets/:name': async ({ params: { name = '' } }) => {
      const asset = /^\w[\w.-]{0,127}$/.test(name) && (await serveFile(`assets/${name}`, 'max-age=31536000, immutable'))
      if (!asset) throw createApiError('not-found')
      return asset
    },
  }
}
