import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vite'

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))

export default defineConfig({
  root: here('src/console'),
  build: {
    outDir: here('dist/console'),
    emptyOutDir: true,
    // The content security policy allows no `data:` URL.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: 'licenses.txt' },
  },
})
