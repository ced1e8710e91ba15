import type { ComponentType } from 'react'
import { ActionDialog, ActionNotice } from './actions/action-dialog.tsx'
import { ErrorBoundary } from './components/error-boundary.tsx'
import { Header, UnknownRepositoryNotice } from './components/header.tsx'
import { SessionContext, useUrlState } from './components/session.tsx'
import { VIEW_LABELS } from './labels.ts'
import type { Session } from './state/session.ts'
import { getWorkspaceName, type View } from './state/url-state.ts'
import { AccountsPage } from './views/accounts.tsx'
import { AgentsPage } from './views/agents.tsx'
import { AuditPage } from './views/audit.tsx'
import { BudgetsPage } from './views/budgets.tsx'
import { EffectiveRoutesPage } from './views/effective.tsx'
import { EnforcementPage } from './views/enforcement.tsx'
import { OverviewPage } from './views/overview.tsx'
import { PoliciesPage } from './views/policies.tsx'
import { RequestsPage } from './views/requests.tsx'
import { SpendPage } from './views/spend.tsx'

const PAGES: Record<View, ComponentType> = {
  overview: OverviewPage,
  agents: AgentsPage,
  live: RequestsPage,
  spend: SpendPage,
  budgets: BudgetsPage,
  accounts: AccountsPage,
  effective: EffectiveRoutesPage,
  policies: PoliciesPage,
  canary: EnforcementPage,
  audit: AuditPage,
}

export const App = ({ session }: { session: Session }) => (
  <SessionContext value={session}>
    <Header />
    <MainContent />
  </SessionContext>
)

function MainContent() {
  const urlState = useUrlState()
  const Page = PAGES[urlState.view]
  const { title, description } = VIEW_LABELS[urlState.view]
  return (
    <main>
      <div className="page-title">
        <h1>{title}</h1>
        <p className="muted">{description}</p>
      </div>
      <ErrorBoundary key={`${urlState.view} ${getWorkspaceName(urlState)}`}>
        <UnknownRepositoryNotice />
        <ActionNotice />
        <Page />
        <ActionDialog />
      </ErrorBoundary>
    </main>
  )
}
