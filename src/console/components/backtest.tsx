import type { BacktestResponse } from '../../factory/api/wire.ts'
import { formatCount, formatMoney, formatPlural } from '../../protocol/format.ts'
import type { ApiResult } from '../state/api.ts'
import { BACKTEST_DAYS } from '../state/editor.ts'
import { MessageText, StatList } from './basics.tsx'
import { ProblemMessage } from './query-view.tsx'

/** Shows what the draft would have done to the recorded agent runs. `backtest` is null while it loads. */
export const BacktestSummary = ({ backtest }: { backtest: ApiResult<BacktestResponse> | null }) => (
  <section className="section pad stack backtest" aria-label="Backtest">
    <h3>The last {BACKTEST_DAYS} days, if enforced</h3>
    {backtest === null && <p className="muted">Replaying the recorded runs…</p>}
    {backtest?.ok === false && (
      <p className="muted">
        No backtest. <ProblemMessage problem={backtest.problem} noResponseHint="" />
      </p>
    )}
    {backtest?.ok && <BacktestFigures backtest={backtest.data} />}
  </section>
)

function BacktestFigures({ backtest }: { backtest: BacktestResponse }) {
  const { spawn_count, recorded_cost_usd: recorded, projected_cost_usd: projected, cost_problem } = backtest
  if (spawn_count === 0) return <p className="muted">No agent run was recorded, so there is nothing to replay.</p>
  const hasCosts = recorded !== null && projected !== null
  return (
    <>
      <StatList
        entries={{
          ...(hasCosts && {
            'Recorded cost': formatMoney(recorded),
            'Projected cost': formatMoney(projected),
          }),
          'Runs moved': `${formatCount(backtest.moved_count)} of ${formatCount(spawn_count)}`,
          Refused: formatCount(backtest.refused_count),
        }}
      />
      <small className="muted">
        <MessageText
          fragments={[
            'this replays all policies with your change, so it includes the effect of earlier changes',
            hasCosts && 'the projection prices each run’s recorded tokens at its new model',
            cost_problem && `there is no cost, because ${cost_problem.cause}`,
            backtest.unmetered_count > 0 &&
              `neither cost includes ${formatPlural(backtest.unmetered_count, 'direct run')}`,
            backtest.unpriced_models.length > 0 &&
              `a fallback rate was used for ${backtest.unpriced_models.join(', ')}`,
          ]}
        />
      </small>
    </>
  )
}
