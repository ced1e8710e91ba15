import type { ReactNode } from 'react'
import type { RelayResponse } from '../../factory/api/wire.ts'
import { formatTimeOfDay } from '../format.ts'
import type { ApiProblem } from '../state/api.ts'
import type { PollingQuery } from '../state/polling-query.ts'
import { MessageText, Notice } from './basics.tsx'
import { useObservable } from './session.tsx'

const UNREACHABLE_HINT = 'check that `hfroute factory` is running; this page keeps trying'

export const ProblemMessage = ({
  problem,
  noResponseHint = UNREACHABLE_HINT,
}: {
  problem: ApiProblem
  noResponseHint?: string
}) => <MessageText fragments={[problem.detail, problem.kind === 'lost' ? noResponseHint : problem.hint]} />

interface QueryViewProps<Data, RenderedData = Data> {
  query: PollingQuery<Data>
  /** The name used in the loading and error messages, such as "the policies". */
  resourceName: string
  children(data: RenderedData): ReactNode
}

/** Renders `children` only once `query` has data, so that no view shows an empty state for data that has not loaded. */
export function QueryView<Data>({ query, resourceName, children }: QueryViewProps<Data>) {
  const state = useObservable(query)
  return (
    <>
      {state.status === 'unavailable' && (
        <Notice tone="bad" title={`Cannot read ${resourceName}.`}>
          <ProblemMessage problem={state.problem} />
          {state.last &&
            ` What is shown was read at ${formatTimeOfDay(state.last.readAtMs)} UTC, and may have changed.`}
        </Notice>
      )}
      {state.status === 'loading' && (
        <p className="empty" aria-busy>
          Reading {resourceName}…
        </p>
      )}
      {state.last && children(state.last.data)}
    </>
  )
}

export function describeGatewayProblem({ source_state, code }: RelayResponse<unknown> & { available: false }): string {
  if (source_state === 'unreachable') return 'Gateway unreachable'
  if (source_state === 'not-configured') return 'No control token'
  return code === 'unauthenticated' || code === 'forbidden' ? 'Wrong control token' : 'Gateway error'
}

/** A `QueryView` of data relayed from the gateway, which can be unreachable while the factory responds. */
export const GatewayQueryView = <Data,>({
  query,
  resourceName,
  children,
}: QueryViewProps<RelayResponse<Data>, Data>) => (
  <QueryView query={query} resourceName={resourceName}>
    {(relay) =>
      relay.available ? (
        children(relay.data)
      ) : (
        <Notice tone="warn" title={`${describeGatewayProblem(relay)}: cannot read ${resourceName}.`}>
          <MessageText fragments={[relay.detail, relay.hint]} />
        </Notice>
      )
    }
  </QueryView>
)
