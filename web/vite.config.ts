import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The content security policy takes no data: address.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    license: { fileName: "licenses.txt" },
    // A test holds the size of the first load.
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": process.env.TIDEGATE_ADMIN ?? "http://127.0.0.1:9901" } },
});
