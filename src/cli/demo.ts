import type { Command } from 'commander'
import { getHfrouteCommand } from './invocation.ts'
import { formatExample } from './options.ts'

export function defineCommand(command: Command): void {
  command
    .option('--once', 'exit after the tour instead of serving the console')
    .addHelpText('after', formatExample('hfroute demo --once'))
    .action(async ({ once }: { once?: boolean }) => {
      const { runDemo } = await import('./demo/run-demo.ts')
      await runDemo(getHfrouteCommand(), { once })
    })
}
