/** Returns the command prefix that invoked hfroute, so that printed commands can be run unchanged. */
export function getHfrouteCommand(): string {
  return process.env.npm_lifecycle_event ? 'npx hfroute' : 'hfroute'
}

export const getSimCommand = (): string =>
  process.env.npm_package_name === 'hydraflow-routing' ? 'npm run sim --' : `${getHfrouteCommand()} sim`
