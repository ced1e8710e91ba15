import { type Command, Option } from 'commander'
import { Failure } from '../protocol/failure.ts'
import { formatCount, formatExactMoney, formatPlural, formatTotalCost } from '../protocol/format.ts'
import type { RevokeResponse } from '../protocol/mint.ts'
import type { SpendResponse } from '../protocol/spend.ts'
import { type ActiveRoutesView, type LeaseView, MAX_LISTED_LEASES } from '../protocol/views.ts'
import { type ControlPlane, openControlPlane } from './control-plane.ts'
import { getHfrouteCommand } from './invocation.ts'
import { createDataRootOption, createJsonOption, formatExample } from './options.ts'
import { formatTable, printJson, printToStderr, printToStdout, reportError } from './output.ts'
import { assertKnownRepository, resolveRepoFilter } from './repo-filter.ts'

const LIST_TIMEOUT_MS = 30_000
const MAX_CONCURRENT_REVOKES = 64

interface LeaseOptions {
  repo?: string
  all?: boolean
  json?: boolean
  dataRoot?: string
}

export function defineCommand(command: Command): void {
  command
    .command('list')
    .description('List the live keys, the costliest first')
    .option('--repo <owner/repo>', 'only this repository')
    .addOption(createJsonOption())
    .addOption(createDataRootOption())
    .addHelpText('after', formatExample('hfroute lease list --repo acme/project-x'))
    .action(showLeases)
  command
    .command('revoke')
    .description('Revoke keys and abort their open requests')
    .argument('[key-id...]', 'ids from `hfroute lease list`', collectKeyId)
    .option('--repo <owner/repo>', 'every live key of this repository')
    .addOption(new Option('--all', 'every live key').conflicts('repo'))
    .addOption(createJsonOption())
    .addOption(createDataRootOption())
    .addHelpText(
      'after',
      formatExample('hfroute lease revoke 01MBMWKSTSP8WPSZ0XSQNDRSDC', 'hfroute lease revoke --all'),
    )
    .action(revokeLeases)
}

/** Accepts an id in any case. Of a whole token, only the id is kept, so that the secret is never sent or printed. */
const collectKeyId = (text: string, keyIds: string[] = []): string[] => [
  ...keyIds,
  text
    .trim()
    .replace(/^hfgw_|\..*/gs, '')
    .toUpperCase(),
]

async function readLeases(controlPlane: ControlPlane, repoText: string | undefined, sort?: 'cost') {
  const repo = repoText === undefined ? undefined : resolveRepoFilter(controlPlane.settings, repoText)
  const query = { limit: MAX_LISTED_LEASES, repo, sort }
  const view = await controlPlane.read<ActiveRoutesView>('/control/v2/routes/active', query, LIST_TIMEOUT_MS)
  if (repo && view.lease_count + view.in_flight_count === 0) {
    await assertKnownRepository(controlPlane.settings, repo, async () => {
      const { groups } = await controlPlane.read<SpendResponse>('/control/v2/spend', {}, LIST_TIMEOUT_MS)
      return groups.flatMap(({ key }) => key ?? [])
    })
  }
  return view
}

function formatAge(seconds: number): string {
  if (seconds < 120) return `${Math.floor(seconds)}s`
  return seconds < 7200 ? `${Math.floor(seconds / 60)}m` : `${Math.floor(seconds / 3600)}h`
}

const formatLeaseRow = (lease: LeaseView): string[] => [
  lease.key_id,
  lease.repo ?? lease.repo_slug,
  lease.principal_id,
  [lease.issue_number !== null && `issue ${lease.issue_number}`, lease.pr_number !== null && `PR ${lease.pr_number}`]
    .filter(Boolean)
    .join(', ') || '-',
  lease.effective_model ?? (lease.models.join(', ') || 'any'),
  formatAge(lease.age_seconds),
  lease.in_flight_count === null ? '?' : formatCount(lease.in_flight_count),
  lease.request_count === null ? '?' : formatCount(lease.request_count),
  lease.total_cost_usd === null
    ? '?'
    : `${lease.estimated_cost_usd ? '~' : ''}${formatExactMoney(lease.total_cost_usd)}`,
]

async function showLeases(options: LeaseOptions): Promise<void> {
  const { leases, lease_count } = await readLeases(await openControlPlane(options), options.repo, 'cost')
  if (options.json) return printJson({ lease_count, leases })
  if (leases.length === 0) return printToStdout('No live keys.')
  const heading = ['KEY', 'REPO', 'ROLE', 'TASK', 'MODEL', 'AGE', 'OPEN', 'REQUESTS', 'COST']
  const notes = [
    leases.some(({ estimated_cost_usd }) => estimated_cost_usd) && '~ The cost includes an estimate.',
    leases.some(({ total_cost_usd }) => total_cost_usd === null) && '? The gateway cannot read the ledger yet.',
    lease_count > leases.length &&
      `Only the newest ${formatCount(leases.length)} of ${formatCount(lease_count)} keys are listed; use --repo.`,
  ]
  printToStdout(
    formatTable([heading, ...leases.map(formatLeaseRow)], (columnIndex) => columnIndex >= heading.indexOf('AGE')),
    notes.filter((note) => note !== false),
  )
}

function describeRevoke({ key_id, revoked, receipt }: RevokeResponse): string {
  const outcome = revoked ? `Revoked ${key_id}` : `${key_id} was already revoked or expired`
  if (!receipt) return `${outcome}.`
  const openCount = receipt.in_flight_requests
  const openNote = openCount > 0 ? ` ${formatPlural(openCount, 'request')} had no ledger row yet.` : ''
  return `${outcome}: ${formatPlural(receipt.requests, 'request')}, ${formatTotalCost(receipt)}.${openNote}`
}

async function revokeLeases(keyIds: string[] | undefined, options: LeaseOptions): Promise<void> {
  const givenKeyIds = keyIds ?? []
  const isBulk = options.all === true || options.repo !== undefined
  if (isBulk === givenKeyIds.length > 0)
    throw new Failure(
      'usage',
      'give either key ids, --repo or --all',
      `\`${getHfrouteCommand()} lease list\` shows the ids`,
    )
  const controlPlane = await openControlPlane(options)
  const responses = new Map<string, RevokeResponse>()
  const failures: unknown[] = []

  /** One failure does not stop the other revokes. */
  async function revokeKeys(ids: string[]): Promise<void> {
    const pendingIds = new Set(ids).values()
    async function runWorker(): Promise<void> {
      for (const keyId of pendingIds)
        await controlPlane.revoke<RevokeResponse>(keyId, { abort: 'true' }).then(
          (response) => responses.set(keyId, response),
          (error: unknown) => failures.push(error),
        )
    }
    await Promise.all(Array.from({ length: MAX_CONCURRENT_REVOKES }, runWorker))
  }

  if (!isBulk) await revokeKeys(givenKeyIds)
  // Another pass is needed only if the list was truncated. Keys that are minted meanwhile stay live.
  for (let isTruncated = isBulk; isTruncated && failures.length === 0; ) {
    const view = await readLeases(controlPlane, options.repo)
    await revokeKeys([...view.leases, ...view.in_flight].map(({ key_id }) => key_id))
    isTruncated = view.lease_count > view.leases.length
  }

  const isUnknown = ({ revoked, receipt }: RevokeResponse) => !isBulk && !revoked && !receipt
  const results = [...responses.values()].sort((left, right) => (left.key_id < right.key_id ? -1 : 1))
  if (options.json) printJson({ keys: results })
  else if (results.length + failures.length === 0) printToStdout('No live keys.')
  else printToStdout(results.filter((result) => !isUnknown(result)).map(describeRevoke))
  const unknownIds = results
    .filter(isUnknown)
    .map(({ key_id }) => (key_id.length <= 32 ? key_id : '(too long to be an id)'))
  if (unknownIds.length > 0) {
    const hint = `\`${getHfrouteCommand()} lease list\` shows the live keys`
    process.exitCode = reportError(new Failure('refused', `the gateway has no key ${unknownIds.join(', ')}`, hint))
  }
  if (failures.length === 0) return
  printToStderr(`${formatPlural(failures.length, 'key')} may still be live; run the command again.`)
  throw failures[0]
}
