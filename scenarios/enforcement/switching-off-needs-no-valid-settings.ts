import assert from 'node:assert/strict'
import { REPO, scenario } from '../../world/index.ts'
import { OTHER_REPO, SETTINGS_PATH } from './_support.ts'

export default scenario({
  guarantee: 'One repository leaves a glob while another key is invalid. On a full disk, the error names `--all`.',
  seeds: 1,
  async run({ factory, choose }) {
    const { files, faults } = factory.host
    const settings = { repos: { [REPO]: {}, [OTHER_REPO.toUpperCase()]: {} }, gateway_enforced_repos: ['*'], typo: 1 }
    files.write(SETTINGS_PATH, JSON.stringify(settings))
    const readList = () => JSON.parse(files.read(SETTINGS_PATH) ?? '').gateway_enforced_repos

    if (choose.each('disk', ['free', 'full']) === 'free') {
      await factory.unenforce([REPO])
      return assert.deepEqual(readList(), [OTHER_REPO])
    }
    faults.fill()
    await assert.rejects(factory.unenforce([REPO]), { hint: /hfroute enforcement disable --all/ })
    await factory.unenforce()
    assert.deepEqual(readList(), [])
  },
})
