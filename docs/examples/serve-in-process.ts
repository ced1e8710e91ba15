import { createFactory, createGateway } from 'hydraflow-routing'

const gateway = await createGateway({ env: process.env }).serve()
const server = await createFactory({ dataRoot: process.argv[2] ?? '.', env: process.env }).serve()
console.log(`gateway at ${gateway.url}, console at ${server.url}`)

process.once('SIGINT', () => Promise.all([server.close(), gateway.close()]))
