import { Console } from 'node:console'
import type { Command } from 'commander'
import { createIntegerParser, createJsonOption, formatExample } from '../options.ts'

const parseSeed = createIntegerParser(0)

export function defineCommand(sim: Command): void {
  sim.addHelpText('after', formatExample('hfroute sim replay racing-mint --seed 7'))
  // Redirect the scenarios' console output to stderr, so that stdout contains only the report.
  sim.hook('preAction', () => {
    globalThis.console = new Console(process.stderr)
  })

  sim
    .command('list')
    .description('List the scenarios, with what each guarantees')
    .addOption(createJsonOption())
    .addHelpText('after', formatExample('hfroute sim list --json'))
    .action(async (options) => (await import('./list.ts')).listScenarios(options))

  sim
    .command('run')
    .description('Sweep scenarios over seeds and every enumerated fault; shrink what fails')
    .argument('[scenarios...]', 'names, or paths of your own scenario files (default: all)')
    .option(
      '--seeds <count>',
      "seeds for each (default: the scenario's own count)",
      createIntegerParser(1, 100_000_000),
    )
    .option('--seed <first>', 'the first seed; alone, the only one (default: 1)', parseSeed)
    .option('--jobs <count>', 'processes (default: one per core)', createIntegerParser(1, 1024))
    .option('--no-shrink', 'report a failure without shrinking it')
    .addOption(createJsonOption())
    .addHelpText('after', formatExample('hfroute sim run racing-mint --seeds 1000', 'hfroute sim run ./my-scenario.ts'))
    .action(async (names, options) => (await import('./run.ts')).runScenarios(names, options))

  sim
    .command('replay')
    .description('Print the timeline of one run; a failing one is shrunk first')
    .argument('<scenario>', 'a name, or the path of your own scenario file')
    .requiredOption('--seed <seed>', 'the seed to replay', parseSeed)
    .option('--case <number>', 'one of the enumerated cases under that seed', createIntegerParser(1))
    .option('--no-shrink', 'show a failure without shrinking it')
    .option('--html <file>', 'also write the timeline as one self-contained page')
    .option('--save <name>', 'save the run as regressions/<name>.json')
    .option('--why <sentence>', 'what went wrong, for --save')
    .addOption(createJsonOption())
    .addHelpText('after', formatExample('hfroute sim replay racing-mint --seed 7 --html race.html'))
    .action(async (name, options) => (await import('./replay.ts')).replayScenario(name, options))
}
