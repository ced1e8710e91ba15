import type { Mutant } from '../mutant.ts'

export default [
  {
    name: 'a replayed mint returns a token',
    file: 'src/gateway/keys/minter.ts',
    find: '? buildTokenlessResponse(request, signature, claim.attempt)',
    replace: '? { ...buildTokenlessResponse(request, signature, claim.attempt), token: key?.response.token }',
    expectedScenario: 'swarm',
  },
  {
    name: 'the body of a bound request is forwarded before validation',
    file: 'src/gateway/proxy/receive.ts',
    find: 'const body = new BufferedBody(context.bufferQuota, lease.keyId)',
    replace: 'const body = new BufferedBody(context.bufferQuota, lease.keyId); forwardStreamedBody(context, exchange)',
    expectedScenario: 'swarm',
  },
  {
    name: 'every request uses the first account, regardless of its model',
    file: 'src/gateway/proxy/reservation.ts',
    find: 'this.#context.accounts.recheckAccount(lease, description.model, accountId)',
    replace: "this.#context.accounts.recheckAccount(lease, null, 'legacy-anthropic')",
    expectedScenario: 'swarm',
  },
  {
    name: 'a revocation is not persisted',
    file: 'src/gateway/storage/file/lease-store.ts',
    find: 'await mintLog.append([{ revoked: keyId }])',
    replace: '',
    expectedScenario: 'swarm',
  },
  {
    name: 'a rejection log line includes the request credential',
    file: 'src/gateway/proxy/exchange.ts',
    find: 'code, cause }, message)',
    replace: 'code, cause, sent: this.request.headers.authorization }, message)',
    expectedScenario: 'swarm',
  },
  {
    name: 'a client disconnect writes no ledger row',
    file: 'src/gateway/proxy/exchange.ts',
    find: 'ledger.finishRequest(row, (isRecorded) => {',
    replace:
      "if (terminationReason.kind === 'client-disconnected') return this.#completeTask()\nledger.finishRequest(row, (isRecorded) => {",
    expectedScenario: 'client-abort',
  },
  {
    name: 'a rejected request stays in flight',
    file: 'src/gateway/proxy/exchange.ts',
    find: 'requestTracker.endRequest(this, row)',
    replace: "if (row.status !== 'refused') requestTracker.endRequest(this, row)",
    expectedScenario: 'swarm',
  },
  {
    name: 'the journal is cleared before the record is appended',
    file: 'src/factory/workspace/transaction.ts',
    find: 'await replaceFile(disk, paths.snapshot, snapshotText)',
    replace: 'await replaceFile(disk, paths.snapshot, snapshotText); await deleteJournal(files)',
    expectedScenario: 'crash-between-replace-and-append',
  },
  {
    name: 'a long-lived factory caches the canary setting',
    file: 'src/factory/spawn/pipeline.ts',
    find: 'await readSettings(ports.disk, dataRoot).catch(',
    replace: 'await (ports.cached ??= readSettings(ports.disk, dataRoot)).catch(',
    expectedScenario: 'dial-is-live',
  },
] satisfies Mutant[]
