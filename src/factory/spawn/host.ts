import type { Env } from '../../ports.ts'
import type { RepoSettings, Settings } from '../settings/schema.ts'

/** The configuration under which a spawn is routed. */
export interface SpawnHost {
  settings: Settings
  repo: RepoSettings
  /** Null if the request identifies the repository by its slug. */
  canonical: string | null
  env: Env
}
