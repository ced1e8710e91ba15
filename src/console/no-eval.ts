import * as z from 'zod'

// Without `jitless`, zod calls `new Function` for each schema, which the content security policy reports.
z.config({ jitless: true })
