export const PAGE_STYLE = `
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2430; --soft: #5b6675; --line: #d5dae1; --wire: #2458c5;
  --disk: #0b7261; --fault: #955a00; --bad: #c22032; --bad-wash: #fdecee; --good: #16753a }
@media (prefers-color-scheme: dark) { :root { --paper: #12161c; --ink: #e2e7ee; --soft: #97a2b1; --line: #333c48;
  --wire: #84abff; --disk: #55cdb8; --fault: #f0b254; --bad: #ff8591; --bad-wash: #3a1a20; --good: #62d28a } }
body { margin: 0; padding: 20px 28px; background: var(--paper); color: var(--ink); font: 14px/1.45 system-ui, sans-serif }
h1 { margin: 0; font-size: 20px }
h1 small, .choices { color: var(--soft); font-size: 13px; font-weight: 400 }
header p { margin: 6px 0 }
a { color: var(--wire) }
.FAIL { color: var(--bad) } .PASS { color: var(--good) }
pre { margin: 10px 0; padding: 8px 12px; border-left: 3px solid var(--bad); background: var(--bad-wash); white-space: pre-wrap }
main { min-width: calc(var(--host-count) * 170px + 370px); margin-top: 14px; font: 12px/1.35 ui-monospace, monospace }
.row { display: grid; grid-template-columns: 110px 1fr }
.row > span { align-self: center; padding-left: 6px; color: var(--soft); white-space: nowrap }
.row > div { display: grid; grid-template-columns: repeat(calc(var(--host-count) * 2), minmax(0, 1fr)) 260px;
  background: linear-gradient(90deg, transparent calc(50% - 1px), var(--line) 0 calc(50% + 1px), transparent 0)
    0 0 / calc((100% - 260px) / var(--host-count)) }
.row > div::after { content: ''; grid-area: 1 / -2; background: var(--paper) }
.heads { position: sticky; top: 0; z-index: 1; border-bottom: 1px solid var(--line); background: var(--paper) }
.heads > div { background: none }
.heads b { grid-column: span 2; padding: 6px; font-size: 13px; text-align: center }
.row p { grid-row: 1; position: relative; margin: 2px 0; overflow-wrap: anywhere }
i { padding: 0 3px; background: var(--paper); font-style: normal }
.row .arrow { margin-bottom: 6px; padding: 0 10px 2px; border-bottom: 1.5px solid var(--wire); text-align: center }
.arrow::after { content: ''; position: absolute; bottom: -5.5px; border: 5px solid transparent }
.right::after { right: -5px; border-left: 9px solid var(--wire) }
.left::after { left: -5px; border-right: 9px solid var(--wire) }
.mark { padding-left: 10px }
.mark::before { content: ''; position: absolute; top: 4px; left: -4px; width: 8px; height: 8px; border-radius: 50%; background: currentcolor }
.log, .aside { color: var(--soft) }
.aside::before { display: none }
.disk { color: var(--disk) } .disk::before { border-radius: 0 }
.fault { color: var(--fault) } .fault::before { border-radius: 0; rotate: 45deg }
.crash { color: var(--bad); font-weight: 700 } .crash::before { top: 6px; left: -26px; width: 34px; height: 4px; border-radius: 0 }
#failing { outline: 2px solid var(--bad) }
.violation, .violation > div::after { background: var(--bad-wash) !important }
.violation i { background: var(--bad-wash); font-weight: 700 }
`
