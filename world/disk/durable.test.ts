import { expect, test } from 'vitest'
import { replaceFile, withFile, writeAll } from '../../src/io/files.ts'
import type { Disk } from '../../src/ports.ts'
import { check } from '../check.ts'
import { catchCrash } from '../core/process.ts'
import type { Host } from '../host.ts'

/** Returns every distinct content of `/d/file` after `action`, over `seeds` seeds and all enumerated faults. */
async function collectOutcomes(action: (host: Host) => Promise<unknown>, seeds = 150) {
  const seen = new Set<string | null>()
  await check({
    name: 'disk',
    guarantee: '',
    seeds,
    async run({ host }) {
      host('m').files.write('/d/file', 'old')
      await action(host('m'))
      seen.add(host('m').files.read('/d/file'))
    },
  })
  return [...seen].sort()
}

const appendText = (disk: Disk, text: string, shouldSync: boolean) =>
  withFile(disk, '/d/file', 'append', async (file) => {
    await writeAll(file, text)
    if (shouldSync) await file.sync()
  })

const runThenCrash = (action: (disk: Disk) => Promise<unknown>, crash: (host: Host) => void) => async (host: Host) => {
  await host.run(({ disk }) => action(disk))
  crash(host)
}

test('a kill keeps the page cache', async () => {
  expect(
    await collectOutcomes(
      runThenCrash(
        (disk) => appendText(disk, 'ab', false),
        (host) => host.kill(),
      ),
    ),
  ).toEqual(['oldab'])
})

test('a power cut keeps what was synced, and may tear what was not', async () => {
  const cutPower = (host: Host) => host.powerCut('some')
  expect(await collectOutcomes(runThenCrash((disk) => appendText(disk, 'ab', true), cutPower))).toEqual(['oldab'])
  expect(await collectOutcomes(runThenCrash((disk) => appendText(disk, 'ab', false), cutPower))).toEqual([
    'old',
    'old\0',
    'old\0\0',
    'olda',
    'oldab',
  ])
})

test('an unsynced rename can persist before the file content, or be undone', async () => {
  const renameWithoutSync = async (disk: Disk) => {
    await withFile(disk, '/d/draft', 'overwrite', (file) => writeAll(file, 'N'))
    await disk.rename('/d/draft', '/d/file')
  }
  expect(await collectOutcomes(runThenCrash(renameWithoutSync, (host) => host.powerCut('some')))).toEqual([
    '',
    '\0',
    'N',
    'old',
  ])
})

test('an unlink is undone unless its directory is synced', async () => {
  const cutPower = (host: Host) => host.powerCut()
  expect(
    await collectOutcomes(
      runThenCrash((disk) => disk.unlink('/d/file'), cutPower),
      1,
    ),
  ).toEqual(['old'])
  expect(
    await collectOutcomes(
      runThenCrash((disk) => disk.unlink('/d/file').then(() => disk.syncDirectory('/d')), cutPower),
      1,
    ),
  ).toEqual([null])
})

test('bytes whose sync failed are lost although the next sync succeeds', async () => {
  const seen = await collectOutcomes(async (host) => {
    const fault = host.faults.fail(({ call }) => call === 'sync')
    await expect(host.run(({ disk }) => appendText(disk, 'ab', true))).rejects.toMatchObject({ code: 'EIO' })
    fault.stop()
    await host.run(({ disk }) => appendText(disk, 'c', true))
    expect(host.files.read('/d/file')).toBe('oldabc')
    host.powerCut()
  }, 1)
  expect(seen).toEqual(['old\0\0c'])
})

test('ENOSPC is preceded by a short write', async () => {
  const seen = await collectOutcomes(async (host) => {
    host.faults.fill()
    await expect(host.run(({ disk }) => appendText(disk, 'abcd', true))).rejects.toMatchObject({ code: 'ENOSPC' })
  }, 1)
  expect(seen).toEqual(['oldab'])
})

test('replaceFile leaves the old or new content at every crash point, and the new content after it returns', async () => {
  const seen = await collectOutcomes(async (host) => {
    const crash = host.faults.crashAnywhere()
    await catchCrash(host.run(({ disk }) => replaceFile(disk, '/d/file', 'new')))
    host.powerCut('some')
    if (!crash.injectedAt) expect(host.files.read('/d/file')).toBe('new')
  })
  expect(seen).toEqual(['new', 'old'])
})

test('a crash runs no catch or finally, and releases the lock', async () => {
  await collectOutcomes(async (host) => {
    let didUnwind = false
    host.faults.crashAt(({ call }) => call === 'write')
    const crashingCommand = host.run(async ({ disk, locks }) => {
      await locks.tryAcquire('/d/lock')
      await appendText(disk, 'x', true).finally(() => {
        didUnwind = true
      })
    })
    await expect(crashingCommand).rejects.toMatchObject({ name: 'ProcessCrashedError' })
    expect(await host.run(({ locks }) => locks.tryAcquire('/d/lock'))).not.toBeNull()
    expect(didUnwind).toBe(false)
  }, 3)
})

test('a sync does not cover a write made after it was called', async () => {
  const writeDuringSync = (disk: Disk) =>
    withFile(disk, '/d/file', 'append', async (file) => {
      file.writeSync(Buffer.from('a'))
      const sync = file.sync()
      file.writeSync(Buffer.from('b'))
      await sync
    })
  expect(
    await collectOutcomes(
      runThenCrash(writeDuringSync, (host) => host.powerCut()),
      5,
    ),
  ).toEqual(['olda'])
})

test('a directory sync does not cover an unlink made after it was called', async () => {
  const seen = await collectOutcomes(async (host) => {
    const hold = host.faults.hold(({ call }) => call === 'sync-directory')
    await host.run(({ disk }) => Promise.all([disk.syncDirectory('/d'), disk.unlink('/d/file').then(hold.release)]))
    host.powerCut()
  }, 5)
  expect(seen).toEqual(['old'])
})

test('a power cut may lose one unsynced sector and keep the next', async () => {
  const appendSectors = (disk: Disk) => appendText(disk, 'x'.repeat(1100), false)
  const seen = await collectOutcomes(runThenCrash(appendSectors, (host) => host.powerCut('some')))
  expect(seen.some((text) => /^oldx*\0{509,512}x+$/.test(text))).toBe(true)
  expect(seen.every((text) => text.startsWith('old'))).toBe(true)
})

test('a new file may get the id of a deleted one, but not while that one is open', () =>
  collectOutcomes(
    (host) =>
      host.run(async ({ disk }) => {
        const replaceAndGetId = async () => {
          await disk.unlink('/d/file')
          return withFile(disk, '/d/file', 'append', async (file) => (await file.stat()).fileId)
        }
        const { fileId } = await disk.stat('/d/file')
        expect(await replaceAndGetId()).toBe(fileId)
        expect(await withFile(disk, '/d/file', 'read', replaceAndGetId)).not.toBe(fileId)
      }),
    1,
  ))
