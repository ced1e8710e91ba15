/** Quotes `argument` for a POSIX shell, if it needs quoting. */
export const quoteShellArgument = (argument: string): string =>
  /^[\w@%+=:,./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", `'\\''`)}'`
