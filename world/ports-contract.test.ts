// Runs one suite against both the real and the simulated ports. Scenarios are valid only where the two behave alike.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer, type RequestListener } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, test } from 'vitest'
import { readBytes, readRange, withFile, writeAll } from '../src/io/files.ts'
import { sendHttpRequest } from '../src/io/http-client.ts'
import { acquireLock } from '../src/io/lock.ts'
import { sleep } from '../src/io/time.ts'
import { nodePorts } from '../src/node/ports.ts'
import type { Ports } from '../src/ports.ts'
import { check } from './check.ts'

type ContractTest = (ports: Ports, directory: string) => Promise<void>

const assertErrorCode = (code: string, promise: Promise<unknown>) => assert.rejects(promise, { code })
const writeText = ({ disk }: Ports, path: string, text: string) =>
  withFile(disk, path, 'overwrite', (file) => writeAll(file, text))
const readText = async ({ disk }: Ports, path: string) => (await readBytes(disk, path))?.toString() ?? null

async function withServer(
  ports: Ports,
  listener: RequestListener,
  callback: (url: URL, server: ReturnType<typeof createServer>) => Promise<void>,
) {
  const server = createServer(listener)
  const { host, port } = await ports.network.listen(server, { host: '127.0.0.1', port: 0 })
  await callback(new URL(`http://${host}:${port}/`), server).finally(() => server.close().closeAllConnections())
}

const CONTRACT_TESTS: Record<string, ContractTest> = {
  async 'disk: operations on a missing path fail with ENOENT'({ disk }, directory) {
    const path = join(directory, 'missing')
    await assertErrorCode('ENOENT', disk.open(path, 'read'))
    await assertErrorCode('ENOENT', disk.open(join(path, 'file'), 'append'))
    await assertErrorCode('ENOENT', disk.open(join(path, 'file'), 'overwrite'))
    await assertErrorCode('ENOENT', disk.makeDirectory(join(path, 'directory')))
    for (const call of [disk.stat, disk.realPath, disk.list, disk.unlink, disk.syncDirectory])
      await assertErrorCode('ENOENT', call(path))
    await assertErrorCode('ENOENT', disk.rename(path, join(directory, 'other')))
  },

  async 'disk: a directory is created once, lists its entries and cannot be opened as a file'(ports, directory) {
    await ports.disk.makeDirectory(join(directory, 'a'))
    await assertErrorCode('EEXIST', ports.disk.makeDirectory(join(directory, 'a')))
    await writeText(ports, join(directory, 'b'), '')
    assert.deepEqual((await ports.disk.list(directory)).sort(), ['a', 'b'])
    await assertErrorCode('EISDIR', ports.disk.open(join(directory, 'a'), 'append'))
    await assertErrorCode('ENOTDIR', ports.disk.open(join(directory, 'b', 'c'), 'append'))
  },

  async 'disk: equivalent paths resolve to the same real path'(ports, directory) {
    await ports.disk.makeDirectory(join(directory, 'a'))
    await writeText(ports, join(directory, 'b'), '')
    assert.equal(await ports.disk.realPath(`${directory}/a/../b`), join(await ports.disk.realPath(directory), 'b'))
  },

  async 'disk: appends follow size changes made through another descriptor'(ports, directory) {
    const path = join(directory, 'log')
    const [firstFile, secondFile] = [await ports.disk.open(path, 'append'), await ports.disk.open(path, 'append')]
    await writeAll(firstFile, 'aaaa')
    assert.equal(secondFile.writeSync(Buffer.from('bb')), 2)
    await secondFile.truncate(3)
    await writeAll(firstFile, 'c')
    assert.equal((await firstFile.stat()).sizeBytes, 4)
    assert.equal((await readRange(secondFile, 2, 10)).toString(), 'ac')
    assert.equal(await firstFile.read(Buffer.alloc(4), 100), 0)
    await Promise.all([firstFile.close(), secondFile.close()])
  },

  async 'disk: overwrite empties a file, and growing it adds zeros'(ports, directory) {
    const path = join(directory, 'file')
    await writeText(ports, path, 'a long first text')
    await writeText(ports, path, 'ab')
    await withFile(ports.disk, path, 'append', (file) => file.truncate(4))
    assert.equal(await readText(ports, path), 'ab\0\0')
  },

  async 'disk: a descriptor allows only its mode, and nothing once closed'(ports, directory) {
    const path = join(directory, 'file')
    await withFile(ports.disk, path, 'overwrite', (file) => assertErrorCode('EBADF', file.read(Buffer.alloc(1), 0)))
    const file = await ports.disk.open(path, 'read')
    await assertErrorCode('EBADF', file.write(Buffer.from('x')))
    await assertErrorCode('EINVAL', file.truncate(0))
    await file.sync()
    await file.close()
    await withFile(ports.disk, path, 'append', () => assertErrorCode('EBADF', file.stat()))
  },

  async 'disk: an open file stays readable after rename or unlink'(ports, directory) {
    const [path, temporaryPath] = [join(directory, 'file'), join(directory, 'draft')]
    await writeText(ports, path, 'old')
    await withFile(ports.disk, path, 'read', async (replaced) => {
      await writeText(ports, temporaryPath, 'new')
      const { fileId } = await ports.disk.stat(temporaryPath)
      await ports.disk.rename(temporaryPath, path)
      assert.equal(ports.disk.statSync(path).fileId, fileId)
      assert.notEqual((await replaced.stat()).fileId, fileId)
      assert.deepEqual([await readText(ports, path), await readText(ports, temporaryPath)], ['new', null])
      await withFile(ports.disk, path, 'read', async (unlinked) => {
        await ports.disk.unlink(path)
        await writeText(ports, path, 'third')
        assert.equal((await readRange(replaced, 0, 9)).toString(), 'old')
        assert.equal((await readRange(unlinked, 0, 9)).toString(), 'new')
      })
    })
  },

  async 'disk: an operation on the wrong kind of entry fails as on Linux'(ports, directory) {
    const { disk } = ports
    const [file, empty, full] = ['file', 'empty', 'full'].map((name) => join(directory, name))
    await Promise.all([writeText(ports, file, ''), disk.makeDirectory(empty), disk.makeDirectory(full)])
    await writeText(ports, join(full, 'child'), '')
    await assertErrorCode('ENOTDIR', disk.list(file))
    await assertErrorCode('ENOTDIR', disk.stat(join(file, 'child')))
    await assertErrorCode('EEXIST', disk.makeDirectory(file))
    await assertErrorCode('EISDIR', disk.rename(file, empty))
    await assertErrorCode('ENOTDIR', disk.rename(empty, file))
    await assertErrorCode('ENOTEMPTY', disk.rename(empty, full))
    await assertErrorCode('ENOENT', disk.open(join(directory, 'missing'), 'update'))
    await disk.rename(full, empty)
    assert.deepEqual(await disk.list(empty), ['child'])
  },

  async 'disk: a call made before close completes'(ports, directory) {
    const path = join(directory, 'file')
    const file = await ports.disk.open(path, 'append')
    await Promise.all([file.write(Buffer.from('a')), file.sync(), file.close()])
    assert.equal(await readText(ports, path), 'a')
  },

  async 'lock: it belongs to the file, so a new file at its path is not locked'(ports, directory) {
    const path = join(directory, 'lock')
    const first = await ports.locks.tryAcquire(path)
    await ports.disk.unlink(path)
    const second = await ports.locks.tryAcquire(path)
    assert(first && second)
    await Promise.all([first.release(), second.release()])
  },

  async 'lock: one holder at a time, and the file stays'(ports, directory) {
    const path = join(directory, 'lock')
    const first = await ports.locks.tryAcquire(path)
    assert(first)
    assert.equal(await ports.locks.tryAcquire(path), null)
    await first.release()
    const second = await ports.locks.tryAcquire(path)
    assert(second)
    await first.release()
    assert.equal(await ports.locks.tryAcquire(path), null)
    await second.release()
    assert.equal(await readText(ports, path), '')
    await assertErrorCode('ENOENT', ports.locks.tryAcquire(join(directory, 'missing', 'lock')))
  },

  async 'lock: waiters acquire in FIFO order, skipping one that timed out'(ports, directory) {
    const path = join(directory, 'lock')
    const holder = await acquireLock(ports, path, 0)
    const order: string[] = []
    const waitForLock = async (name: string, waitMs: number) => {
      const lock = await acquireLock(ports, path, waitMs)
      order.push(lock ? name : `${name} timed out`)
      await lock?.release()
    }
    const [a, b, c] = [waitForLock('a', 60_000), waitForLock('b', 1), waitForLock('c', 60_000)]
    await b
    await holder?.release()
    await Promise.all([a, c])
    assert.deepEqual(order, ['b timed out', 'a', 'c'])
  },

  'network: a large body makes the round trip, through either client': (ports) =>
    withServer(
      ports,
      (incoming, outgoing) => incoming.pipe(outgoing),
      async (url) => {
        const body = Array.from({ length: 40_000 }, (_, index) => index).join()
        assert.equal((await sendHttpRequest(ports, { method: 'POST', url, body, timeoutMs: 60_000 })).text, body)
        const pool = await ports.network.createUpstreamDispatcher({ env: {}, agent: {} })
        const response = await pool.request({ origin: url.origin, path: '/', method: 'POST', body })
        assert.equal(await response.body.text(), body)
        await pool.close()
      },
    ),

  'network: a bound port fails with EADDRINUSE, and a closed port with ECONNREFUSED': (ports) =>
    withServer(
      ports,
      () => {},
      async (url, server) => {
        await assertErrorCode(
          'EADDRINUSE',
          ports.network.listen(createServer(), { host: url.hostname, port: Number(url.port) }),
        )
        await once(server.close(), 'close')
        await assertErrorCode('ECONNREFUSED', sendHttpRequest(ports, { method: 'GET', url, timeoutMs: 60_000 }))
      },
    ),

  'network: a truncated response fails with ECONNRESET': (ports) =>
    withServer(
      ports,
      (_, outgoing) => outgoing.write('half', () => outgoing.destroy()),
      (url) => assertErrorCode('ECONNRESET', sendHttpRequest(ports, { method: 'GET', url, timeoutMs: 60_000 })),
    ),

  'network: a server detects a client disconnect': (ports) =>
    withServer(
      ports,
      () => {},
      async (url, server) => {
        const socket = ports.network.connect(url)
        socket.write('GET / HTTP/1.1\r\nhost: x\r\n\r\n')
        const [, outgoing] = await once(server, 'request')
        socket.destroy()
        await once(outgoing, 'close')
        assert.equal(outgoing.writableEnded, false)
      },
    ),

  'network: close waits for an in-flight request': (ports) =>
    withServer(
      ports,
      () => {},
      async (url, server) => {
        const response = sendHttpRequest(ports, { method: 'GET', url, timeoutMs: 60_000 })
        const [, outgoing] = await once(server, 'request')
        const closed = once(server.close(), 'close').then(() => outgoing.writableEnded)
        await sleep(ports.clock, 20)
        outgoing.end('late')
        assert.deepEqual([(await response).text, await closed], ['late', true])
      },
    ),

  'network: a paused reader applies backpressure to the writer': (ports) =>
    withServer(
      ports,
      () => {},
      async (url, server) => {
        const socket = ports.network.connect(url)
        socket.write('GET / HTTP/1.1\r\nhost: x\r\n\r\n')
        const [, outgoing] = await once(server, 'request')
        let flushed = false
        outgoing.write(Buffer.alloc(24 * 2 ** 20), () => {
          flushed = true
        })
        await sleep(ports.clock, 200)
        assert.equal(flushed, false)
        socket.resume()
        await once(outgoing, 'drain')
        socket.destroy()
      },
    ),
}

describe('real', () => {
  test.each(Object.entries(CONTRACT_TESTS))('%s', async (_, run) => {
    const directory = mkdtempSync(join(tmpdir(), 'hfroute-ports-'))
    await run(nodePorts(), directory).finally(() => rmSync(directory, { recursive: true }))
  })
})

describe('simulated', () => {
  test.each(Object.entries(CONTRACT_TESTS))('%s', async (name, run) => {
    await check({
      name,
      guarantee: name,
      seeds: 3,
      async run({ host }) {
        host('machine').files.makeDirectory('/work')
        await host('machine').run((ports) => run(ports, '/work'))
      },
    })
  })
})
