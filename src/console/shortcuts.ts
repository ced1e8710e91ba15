import type { Session } from './state/session.ts'
import { VIEWS } from './state/url-state.ts'

const VERTICAL_STEPS: Record<string, number> = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }
const HORIZONTAL_STEPS: Record<string, number> = { l: 1, ArrowRight: 1, h: -1, ArrowLeft: -1 }

/** Returns the digit that opens the view at `index` of `VIEWS`. */
export const getViewShortcut = (index: number): string => String((index + 1) % 10)

/**
 * Handles a keyboard shortcut. No shortcut sends a write or discards a form. A control declares its key in
 * `aria-keyshortcuts`.
 */
export function handleShortcut(event: KeyboardEvent, session: Session) {
  const { key } = event
  const target = event.target as HTMLElement
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return
  if (target.matches('input, select')) {
    if (key === 'Escape') target.blur()
    return
  }
  const view = VIEWS.find((_, index) => key === getViewShortcut(index))
  const control = document.querySelector<HTMLElement>(`main [aria-keyshortcuts="${CSS.escape(key)}"]`)
  if (view) session.navigate({ view })
  else if (key === 'r') session.refreshQueries()
  else if (key === 'Escape') session.navigate({ selection: null })
  else if (control instanceof HTMLInputElement) control.focus()
  else if (control) control.click()
  else if (!stepSelection(key, target)) return
  event.preventDefault()
}

function stepSelection(key: string, focused: HTMLElement): boolean {
  const items = [...document.querySelectorAll<HTMLElement>('[data-item]')]
  const isOnItem = items.includes(focused)
  // Unless an item has focus, the arrow keys scroll the page.
  if (key.startsWith('Arrow') && !isOnItem) return false
  const currentIndex = isOnItem ? items.indexOf(focused) : items.findIndex((item) => item.hasAttribute('aria-current'))
  const itemsPerRow = items[0]?.closest('tr')?.querySelectorAll('[data-item]').length ?? 1
  const step = HORIZONTAL_STEPS[key] ?? (VERTICAL_STEPS[key] ?? 0) * itemsPerRow
  if (step === 0) return false
  const next = items[currentIndex < 0 ? 0 : currentIndex + step]
  next?.focus()
  if (!next?.hasAttribute('data-leaves')) next?.click()
  return true
}
