import { type ReactNode, useId, useLayoutEffect, useRef } from 'react'

interface DialogProps {
  title: string
  /** Escape is ignored, because closing would lose input or hide the outcome of a write. */
  isLocked?: boolean
  onClose(): void
  children: ReactNode
}

/** A modal dialog that is open while it is mounted. It confines the focus, and returns it to the opener on close. */
export function Dialog({ title, isLocked, onClose, children }: DialogProps) {
  const dialogRef = useRef<HTMLDialogElement>(null)
  const titleId = useId()
  useLayoutEffect(() => {
    const dialog = dialogRef.current
    dialog?.showModal()
    // Otherwise a held Enter key would open the dialog and then confirm it.
    if (dialog?.querySelector('[type=submit]:focus')) dialog.focus()
    return () => dialog?.close()
  }, [])
  return (
    <dialog
      ref={dialogRef}
      tabIndex={-1}
      aria-labelledby={titleId}
      closedby={isLocked ? 'none' : 'closerequest'}
      onCancel={(event) => (isLocked ? event.preventDefault() : onClose())}
    >
      <div className="stack">
        <h2 id={titleId}>{title}</h2>
        {children}
      </div>
    </dialog>
  )
}
