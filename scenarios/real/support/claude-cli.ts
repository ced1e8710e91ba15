import { installPackageFile } from './clients.ts'

export const installClaudeCli = (): string =>
  installPackageFile('@anthropic-ai/claude-code', '2.1.358', '@anthropic-ai/*/claude')
