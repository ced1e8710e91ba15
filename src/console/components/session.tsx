import { type ComponentProps, createContext, type MouseEvent, use, useMemo, useSyncExternalStore } from 'react'
import type { WriteGate } from '../../factory/api/wire.ts'
import { toRepositorySlug } from '../../protocol/repo.ts'
import type { EditBase } from '../state/edit.ts'
import type { Editor } from '../state/editor.ts'
import { getLiveData } from '../state/polling-query.ts'
import type { Session } from '../state/session.ts'
import type { Observable } from '../state/store.ts'
import { serializeUrlState, type UrlState, updateUrlState } from '../state/url-state.ts'

export const SessionContext = createContext<Session | null>(null)

export function useSession(): Session {
  const session = use(SessionContext)
  if (!session) throw new Error('useSession must be called inside a SessionContext provider')
  return session
}

export const useObservable = <State,>({ subscribe, get }: Observable<State>): State =>
  useSyncExternalStore(subscribe, get, get)

export const useUrlState = (): UrlState => useObservable(useSession().urlState)

export function useEditBase(editor: Editor): EditBase | null {
  const { queries } = useSession()
  useObservable(queries.policies)
  useObservable(queries.audit)
  return editor.getEditBase()
}

/** Renders an `<a>` with an `href`, so that it can be copied or opened in another tab. */
export function Link({ to, ...anchorProps }: { to: Partial<UrlState> } & ComponentProps<'a'>) {
  const { navigate } = useSession()
  function handleClick(event: MouseEvent) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    navigate(to)
  }
  return <a {...anchorProps} href={serializeUrlState(updateUrlState(useUrlState(), to))} onClick={handleClick} />
}

/** A link that selects `id` in the current view, by pointer or with the navigation keys. */
export function SelectableItem({ id, className = 'pick', ...anchorProps }: { id: string } & ComponentProps<'a'>) {
  const selected = useUrlState().selection === id
  return (
    <Link
      {...anchorProps}
      to={{ selection: id }}
      className={className}
      aria-current={selected || undefined}
      data-item
    />
  )
}

interface PolicyLinkProps {
  id: string
  repo?: string | null
  scope?: 'host'
  /** Links to the policy as it was at this revision of its workspace. */
  revision?: number
}

export const PolicyLink = ({ id, repo, scope, revision }: PolicyLinkProps) => (
  <Link
    to={{
      view: 'policies',
      ...(repo && { repo }),
      isHostScope: scope === 'host',
      selection: id,
      revision: revision ?? null,
    }}
  >
    {id}
  </Link>
)

/** Returns the write gate while the factory responds, and otherwise null. */
export const useWriteGate = (): WriteGate | null =>
  getLiveData(useObservable(useSession().queries.canary))?.write_gate ?? null

/** Returns the repositories of hfroute.json, or null until they have been read. */
export function useRepositoryNames(): string[] | null {
  const repos = useObservable(useSession().queries.canary).last?.data.repos
  return useMemo(() => repos?.map(({ repo }) => repo) ?? null, [repos])
}

/** Returns a function that replaces the slug in `slug` or `slug#number` by its repository's name, if that is known. */
export function useSlugFormatter(): (text: string) => string {
  const names = useRepositoryNames()
  return useMemo(() => {
    const namesBySlug = new Map(names?.map((name) => [toRepositorySlug(name), name]))
    return (text) => text.replace(/^[^#]+/, (slug) => namesBySlug.get(slug) ?? slug).replace(/#none$/, ' (no number)')
  }, [names])
}
