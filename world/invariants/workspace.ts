import { hashPolicies } from '../../src/factory/policy/hash.ts'
import { toRepositorySlug } from '../../src/protocol/repo.ts'
import { DATA_ROOT } from '../actors/factory.ts'
import { type Exchange, parseJsonFields } from '../network/exchange.ts'
import type { InvariantContext } from './invariant.ts'

const isMutationRequest = ({ to, url }: Exchange) =>
  to === 'factory' && url.startsWith('/api/gateway/policies/mutations')

export function watchWorkspace({ context, world: { factory }, reportViolation }: InvariantContext) {
  const { files } = factory.host
  const listSlugs = () => files.list(DATA_ROOT).filter((name) => files.exists(factory.getPaths(name).directory))
  const isUnedited = (slug: string) => !files.hasManualEdits(factory.getPaths(slug).directory)
  const acknowledgedWrites: Array<{ slug: string; revision: number; hash: unknown }> = []
  const acknowledgedCountAtRequest = new Map<Exchange, number>()

  context.on(
    'request',
    (exchange) => isMutationRequest(exchange) && acknowledgedCountAtRequest.set(exchange, acknowledgedWrites.length),
  )
  context.on('response', (exchange) => {
    if (!isMutationRequest(exchange) || exchange.status !== 200) return
    const { revision, content_hash: hash } = parseJsonFields(exchange.response)
    if (typeof revision !== 'number') return
    const query = new URL(exchange.url, 'http://factory').searchParams
    const repo = query.get('repo') ?? listSlugs().find((name) => name !== 'host') ?? ''
    const slug = query.get('scope') === 'host' ? 'host' : toRepositorySlug(repo)
    const conflictingWrite = acknowledgedWrites.find(
      (write, index) =>
        write.slug === slug &&
        (index < (acknowledgedCountAtRequest.get(exchange) ?? 0)
          ? write.revision >= revision
          : write.revision === revision),
    )
    if (conflictingWrite && isUnedited(slug))
      reportViolation('revisions-only-rise', `revision ${revision} follows ${conflictingWrite.revision}`)
    acknowledgedWrites.push({ slug, revision, hash })
  })

  function checkHistory(slug: string): void {
    const { journal, snapshot } = factory.getPaths(slug)
    if (files.exists(journal)) reportViolation('no-open-journal', `${slug} still has a transaction open`)
    const committed = factory.audit(slug).filter(({ outcome }) => outcome === 'committed')
    const recordedRevisions = committed.map(({ new_revision }) => new_revision)
    const { revision: currentRevision = 0, policies = [] } = JSON.parse(files.read(snapshot) ?? '{}')
    for (const { revision, hash } of acknowledgedWrites.filter((write) => write.slug === slug)) {
      const isRecorded = committed.some(
        (record) => record.new_revision === revision && record.new_content_hash === hash,
      )
      const isApplied = currentRevision > revision || (currentRevision === revision && hashPolicies(policies) === hash)
      if (!isRecorded || !isApplied)
        reportViolation(
          'acknowledged-write-survives',
          `revision ${revision} of ${slug} was acknowledged but is missing`,
        )
    }
    if (
      recordedRevisions.length !== currentRevision ||
      recordedRevisions.some((revision, index) => revision !== index + 1)
    ) {
      reportViolation(
        'one-record-per-revision',
        `${slug} is at revision ${currentRevision}, with records for [${recordedRevisions}]`,
      )
    }
  }

  return async () => {
    const checkedSlugs = listSlugs().filter(isUnedited)
    // An open transaction may remain until the next start or write, which must close it.
    if (checkedSlugs.some((slug) => files.exists(factory.getPaths(slug).journal))) await factory.start()
    const writtenSlugs = acknowledgedWrites.map(({ slug }) => slug).filter(isUnedited)
    for (const slug of new Set([...checkedSlugs, ...writtenSlugs])) checkHistory(slug)
  }
}
