import { join } from 'node:path'
import { toRepositorySlug } from '../../protocol/repo.ts'

import { HOST_WORKSPACE } from './host-workspace.ts'

export { HOST_WORKSPACE }

export type WorkspacePaths = ReturnType<typeof getWorkspacePaths>

/** `repo` is a canonical name, a slug or `HOST_WORKSPACE`. */
export function getWorkspacePaths(dataRoot: string, repo: string) {
  const directory = join(dataRoot, toRepositorySlug(repo), 'routing')
  return {
    directory,
    snapshot: join(directory, 'policies.json'),
    audit: join(directory, 'policy-audit.jsonl'),
    journal: join(directory, 'policy-journal.json'),
    lock: join(directory, 'policy-mutation.lock'),
    shadow: join(directory, 'shadow-decisions.jsonl'),
  }
}
