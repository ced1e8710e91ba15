#!/usr/bin/env node
import { executeProgram, RUN_SUMMARY } from './program.ts'

await executeProgram({
  demo: ['Demonstrate a real gateway and factory; needs no key or network', () => import('./demo.ts')],
  init: ['Add a repository and print new tokens', () => import('./init.ts')],
  account: ['Add, list, drain and disable provider accounts', () => import('./account/index.ts')],
  serve: ['Serve the gateway and the console in one process', () => import('./serve.ts')],
  gateway: ['Serve the mint and the proxy', () => import('./gateway.ts')],
  factory: ['Serve the policy API and the console', () => import('./factory.ts')],
  run: [RUN_SUMMARY, () => import('./run.ts')],
  policy: ['Read, explain, write and repair routing policy', () => import('./policy/index.ts')],
  canary: ['Try enforcement on one repository', () => import('./enforcement/canary.ts')],
  enforcement: ['Enforce policy on many repositories, or on none', () => import('./enforcement/index.ts')],
  shadow: ['Compare policy with the routes that spawns took', () => import('./shadow.ts')],
  budget: ['Set and list spend limits', () => import('./budget/index.ts')],
  spend: ['Report the spend recorded in the ledger', () => import('./spend.ts')],
  prices: ['Show the rates that price the ledger, and their sources', () => import('./prices.ts')],
  ledger: ['Import ledger files into PostgreSQL', () => import('./ledger.ts')],
  lease: ['List the live keys, and stop agents', () => import('./lease.ts')],
  doctor: ['Check settings, tokens, gateway, hash chains and enforcement', () => import('./doctor.ts')],
  sim: ['Run and replay scenarios in MockWorld', () => import('./sim/index.ts')],
})
