import { type Command, InvalidArgumentError, Option } from 'commander'
import { HARNESS_NAMES } from '../../factory/harnesses/registry.ts'
import { MAX_MATRIX_REQUIREMENTS, parseRequirement } from '../../factory/policy/matrix.ts'
import { SPAWN_PROVIDERS } from '../../factory/settings/schema.ts'
import { API_NAMES } from '../../protocol/api.ts'
import { CAPABILITIES, FAMILIES, type Requirement } from '../../protocol/model.ts'
import {
  createDataRootOption,
  createIntegerParser,
  createJsonOption,
  createRepoOption,
  formatExample,
} from '../options.ts'
import { parseTimeOption } from '../time-option.ts'

const POLICY_FILE_HELP = `
A policy file is YAML or JSON, with one policy or several:
  id: cheap-planners
  match:
    repo_ids: [acme/project-x]
    roles: [planner]
    model_requirements: [{kind: capability, value: balanced}]
  action:
    requirement_map:
      - requirement: {kind: capability, value: balanced}
        effective_model: glm-5.3`

export function defineCommand(command: Command): void {
  const addSubcommand = (usage: string, summary: string, ...exampleCommands: string[]) =>
    command
      .command(usage)
      .description(summary)
      .addOption(createRepoOption())
      .option('--host', 'the host policies, which apply to many repositories')
      .addOption(createDataRootOption())
      .addOption(createJsonOption())
      .addHelpText(
        'after',
        formatExample(...exampleCommands.map((exampleCommand) => `hfroute policy ${exampleCommand}`)),
      )
  const addWriteSubcommand = (usage: string, summary: string, ...exampleCommands: string[]) =>
    addSubcommand(usage, summary, ...exampleCommands)
      .option('--dry-run', 'show what would change; needs no factory or token')
      .option('-y, --yes', 'save without asking')
      .option('--expect-revision <n>', 'refuse unless this revision is still current', createIntegerParser(0))
      .option('--factory-url <url>', 'if the factory is not at dashboard_host and dashboard_port')
  const createRevisionOption = () =>
    new Option('--revision <n>', 'a revision from the history').argParser(createIntegerParser(0))
  const importWriteModule = () => import('./write.ts')

  command.addHelpText('after', formatExample('hfroute policy apply cheap-planners.yaml', 'hfroute policy matrix'))

  addSubcommand('list', 'List the policies in precedence order', 'list')
    .addOption(createRevisionOption())
    .action(async (flags) => (await import('./list.ts')).listPolicies(flags))

  addSubcommand('show [ids...]', 'Print policies as a file that `apply` reads', 'show cheap-planners > edit-me.yaml')
    .addOption(createRevisionOption())
    .action(async (ids, flags) => (await import('./show.ts')).showPolicies(ids, flags))

  addSubcommand('explain', 'Explain how one spawn would be routed', 'explain --role planner --model opus')
    .option('--role <principal>', 'a role such as implementer, or any name that policies use (default: agent)')
    .option('--model <model>', "the agent's --model: an alias or an id")
    .addOption(
      new Option('--capability <name>', 'the capability requested by a spawn with no model').choices(CAPABILITIES),
    )
    .addOption(
      new Option('--requirement <kind:value>', 'alternative to --model or --capability')
        .argParser(parseRequirementOption)
        .conflicts(['model', 'capability']),
    )
    .addOption(new Option('--provider <name>', 'overrides role_providers').choices(SPAWN_PROVIDERS))
    .addOption(new Option('--harness <name>', 'the agent program (default: claude)').choices(HARNESS_NAMES))
    .addOption(new Option('--api <name>', 'the API that the agent calls').choices(API_NAMES))
    .addOption(new Option('--one-shot', 'a single prompt and response').conflicts('director'))
    .option('--director', 'the agent that directs the others')
    .option('--credit-failover', 'Anthropic credit has run out')
    .addOption(createRevisionOption())
    .addHelpText('after', '\nExits with 1 if policy would refuse the spawn.')
    .action(async (flags) => (await import('./explain.ts')).explainSpawn(flags))

  addSubcommand('matrix', 'Show the route of every role', 'matrix --requirement literal_family:claude-opus')
    .option('--requirement <kind:value>', 'may be repeated (default: capability:balanced)', appendRequirementOption)
    .addOption(createRevisionOption())
    .action(async (flags) => (await import('./matrix.ts')).showMatrix(flags))

  addSubcommand(
    'backtest [file]',
    'Replay recorded spawns against a policy file, or the saved policies',
    'backtest --host fleet.yaml --since 7d',
  )
    .option('--since <when>', 'an age such as 7d, a date, or a time with its offset', parseTimeOption)
    .addOption(new Option('--retarget', 'the file was written for another repository').conflicts('host'))
    .addHelpText(
      'after',
      "\nCovers every repository, unless --repo or a repository's policy file selects one. Writes nothing.",
    )
    .action(async (file, flags) => (await import('./backtest.ts')).backtestPolicies(file, flags))

  addSubcommand('history', 'List the revisions, and who made them', 'history --limit 10')
    .option('--limit <n>', 'how many records (default: 50)', createIntegerParser(1, 500))
    .option('--before <record>', 'only records older than this one', createIntegerParser(0))
    .action(async (flags) => (await import('./history.ts')).showHistory(flags))

  addSubcommand('verify', 'Check the history, and the policies against it', 'verify').action(async (flags) =>
    (await import('./history.ts')).verifyHistory(flags),
  )

  addWriteSubcommand(
    'apply <file>',
    'Create or replace the policies in a file; - is stdin',
    'apply cheap-planners.yaml --dry-run',
    'apply --host fleet.yaml',
  )
    .addOption(
      new Option('--retarget', 'the file was written for another repository: save it for this one').conflicts('host'),
    )
    .addHelpText('after', POLICY_FILE_HELP)
    .action(async (file, flags) => (await import('./apply.ts')).applyPolicyFile(file, flags))

  addWriteSubcommand('disable <id>', 'Disable one policy', 'disable cheap-planners').action(async (id, flags) =>
    (await importWriteModule()).disablePolicy(id, flags),
  )

  addWriteSubcommand('rollback', "Restore a revision's policies, as a new revision", 'rollback 3')
    .argument('<revision>', '0 removes every policy of this workspace', createIntegerParser(0))
    .action(async (targetRevision, flags) => (await importWriteModule()).rollBackPolicies(targetRevision, flags))

  addSubcommand('repair', 'Repair a damaged workspace; damaged files are kept', 'repair --dry-run', 'repair --adopt')
    .option('--adopt', 'keep policies.json as it is now, and record it in the history')
    .option('--dry-run', 'only report the problems and the planned repair')
    .option('-y, --yes', 'if neither file can be read, reset to an empty policy set')
    .action(async (flags) => (await import('./repair.ts')).repairPolicies(flags))
}

function parseRequirementOption(text: string): Requirement {
  const parsed = parseRequirement(text)
  if (parsed) return parsed
  const validValues = [
    ...CAPABILITIES.map((name) => `capability:${name}`),
    ...FAMILIES.map((name) => `literal_family:${name}`),
  ]
  throw new InvalidArgumentError(`Expected ${validValues.join(', ')} or concrete_model:<id>.`)
}

function appendRequirementOption(text: string, previous: Requirement[] = []): Requirement[] {
  if (previous.length < MAX_MATRIX_REQUIREMENTS) return [...previous, parseRequirementOption(text)]
  throw new InvalidArgumentError(`Expected at most ${MAX_MATRIX_REQUIREMENTS} requirements.`)
}
