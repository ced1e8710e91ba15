import assert from 'node:assert/strict'
import { buildPinPolicy, REPO, scenario } from '../../world/index.ts'
import {
  CANARY_PATH,
  formatOutcome,
  MINIMAL_MUTATION,
  OPERATOR_HEADERS,
  OTHER_REPO,
  POLICIES_PATH,
} from './_support.ts'

export default scenario({
  guarantee:
    'Each repository has its own files, revision counter and write gate; a request affects only the repository that it names.',
  adr: ['0140 D1', '0140 D2', '0140 D6'],
  proves: [
    'policy-is-per-repo',
    'one-mutation-one-repo',
    'unresolved-repo-is-404',
    'aggregate-is-a-summary',
    'aggregate-elsewhere-is-400',
    'repo-switch-closes-gate',
    'repo-cannot-open-host-gate',
    'reads-report-repo-gate',
    'bind-read-from-host-only',
  ],
  seeds: 1,
  async run({ factory }) {
    const { files } = factory.host
    const getWriteGate = async (repo: string) => (await factory.api(`${POLICIES_PATH}?repo=${repo}`)).json.write_gate
    const setCanaryRepository = async (repo: string | null) =>
      formatOutcome(await factory.api(CANARY_PATH, { method: 'PUT', body: { repo }, headers: OPERATOR_HEADERS }))
    await factory.save(buildPinPolicy('main', 'glm-1'))
    await factory.save(buildPinPolicy('main', 'glm-2'))
    const firstRepoFiles = files.readAll(factory.getPaths().directory)

    // Add a repository while the factory is running.
    factory.configure({ repos: { [REPO]: {}, [OTHER_REPO]: {} } })
    assert.equal(await factory.save(buildPinPolicy('main', 'glm-1', { repo_ids: [OTHER_REPO] }), 'Acme-Other'), 1)
    const summary = (await factory.api(`${POLICIES_PATH}?repo=__all__`)).json
    const counts = { state: 'ok', policy_count: 1, editable_count: 1, issue_count: 0 }
    assert.deepEqual(summary.repos, [
      { repo: REPO, slug: 'acme-project-x', revision: 2, ...counts },
      { repo: OTHER_REPO, slug: 'acme-other', revision: 1, ...counts },
    ])

    const filesBefore = files.readAll()
    const body = { ...MINIMAL_MUTATION, expected_revision: 2 }
    for (const [query, expectedOutcome] of [
      ['?repo=__all__', '400 aggregate-is-read-only'],
      ['?repo=acme/unknown', '404 unknown-repo'],
      ['?repo=../acme-project-x', '404 unknown-repo'],
      ['', '400 repo-required'],
    ]) {
      for (const readRoute of ['effective', 'audit'])
        assert.equal(formatOutcome(await factory.api(`${POLICIES_PATH}/${readRoute}${query}`)), expectedOutcome)
      for (const postRoute of ['preview', 'mutations'])
        assert.equal(
          formatOutcome(
            await factory.api(`${POLICIES_PATH}/${postRoute}${query}`, { body, headers: OPERATOR_HEADERS }),
          ),
          expectedOutcome,
        )
    }
    assert.equal(await setCanaryRepository('acme/unknown'), '404 unknown-repo')
    assert.deepEqual(files.readAll(), filesBefore)

    await factory.arm()
    factory.configure({ repos: { [REPO]: { gateway_policy_workspace_enabled: false }, [OTHER_REPO]: {} } })
    assert.deepEqual([await getWriteGate(REPO), await getWriteGate(OTHER_REPO)], ['workspace-disabled', 'enabled'])
    assert.equal(formatOutcome(await factory.mutate(body)), '403 workspace-disabled')
    assert.equal(formatOutcome(await factory.mutate({ ...body, expected_revision: 1 }, OTHER_REPO)), '200')
    assert.deepEqual(
      [await setCanaryRepository(null), await setCanaryRepository(REPO)],
      ['200', '403 workspace-disabled'],
    )

    const enabledSettings = { gateway_policy_workspace_enabled: true }
    factory.configure({ gateway_policy_workspace_enabled: false, repos: { [REPO]: enabledSettings } })
    assert.equal(await getWriteGate(REPO), 'workspace-disabled')
    assert.equal(formatOutcome(await factory.mutate(body)), '403 workspace-disabled')

    // `dashboard_host` is a host-level setting, so a repository cannot override it with a loopback address.
    factory.configure({ ...enabledSettings, dashboard_host: '0.0.0.0' })
    await factory.start()
    assert.equal(formatOutcome(await factory.mutate(body)), '403 dashboard-not-loopback')
    factory.configure({ repos: { [REPO]: { dashboard_host: '127.0.0.1' } as object } })
    assert.equal(formatOutcome(await factory.mutate(body)), '503 settings-invalid')
    assert.deepEqual(files.readAll(factory.getPaths().directory), firstRepoFiles)
  },
})
