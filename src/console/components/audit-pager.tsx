import { formatDateTime } from '../format.ts'
import { AUDIT_PAGE_SIZE } from '../state/queries.ts'
import { Button } from './basics.tsx'
import { useSession, useUrlState } from './session.tsx'

interface AuditPagerProps {
  /** The `before` value of the next older page, or null on the oldest page. */
  olderCursor: number | null
  /** The lowest `before` value that includes the newest record. */
  endCursor: number
}

export function AuditPager({ olderCursor, endCursor }: AuditPagerProps) {
  const { navigate, showOlderPage, showNewerPage } = useSession()
  const { before } = useUrlState()
  if (before === null && olderCursor === null) return null
  // A page of large records has fewer than `AUDIT_PAGE_SIZE`, and then its neighbor probably has as few.
  const newerCursor = (before ?? 0) + (olderCursor === null ? AUDIT_PAGE_SIZE : (before ?? 0) - olderCursor)
  return (
    <footer className="row">
      <Button disabled={before === null} onClick={() => navigate({ before: null, selection: null })}>
        Newest
      </Button>
      <Button
        className="end"
        aria-keyshortcuts="["
        disabled={before === null}
        onClick={() => showNewerPage(newerCursor < endCursor ? newerCursor : null)}
      >
        Newer
      </Button>
      <Button
        aria-keyshortcuts="]"
        disabled={olderCursor === null}
        onClick={() => olderCursor !== null && showOlderPage(olderCursor)}
      >
        Older
      </Button>
    </footer>
  )
}

/** Replaces an audit table's columns for the actor and the time in a narrow panel. */
export const Byline = ({ actor, time }: { actor: string; time: string }) => (
  <small className="note below-medium">
    {actor}, {formatDateTime(time)}
  </small>
)
