import { normalizeName } from './text.ts'

export const ROLES = [
  'explorer',
  'planner',
  'architect',
  'implementer',
  'debugger',
  'test_adequacy',
  'reviewer',
] as const
export type Role = (typeof ROLES)[number]

export const INVOCATION_MODES = ['agentic', 'one-shot', 'unknown'] as const
export type InvocationMode = (typeof INVOCATION_MODES)[number]

export function getRoleForPrincipal(principalId: string): Role | null {
  const normalized = normalizeName(principalId)
  return ROLES.find((role) => role === normalized) ?? null
}
