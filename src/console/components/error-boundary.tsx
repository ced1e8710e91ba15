import { Component, type ReactNode } from 'react'
import { Notice } from './basics.tsx'

/** Catches a render error in one view, so that the other views, including the disarm control, stay usable. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  override state = { failed: false }

  static getDerivedStateFromError = () => ({ failed: true })

  override render() {
    if (!this.state.failed) return this.props.children
    return (
      <Notice tone="bad" title="This view could not be rendered.">
        The factory sent something that this page does not understand. Reload it if the factory was upgraded; otherwise
        run <code>hfroute doctor</code>.
      </Notice>
    )
  }
}
