import { readFileSync } from "node:fs";
import { defineConfig } from "vite";

const fontLicense = readFileSync("node_modules/@fontsource-variable/inter/LICENSE", "utf8");

export default defineConfig({
  plugins: [
    {
      // Vite lists the licences of scripts only.
      name: "font-license",
      generateBundle() {
        this.emitFile({ type: "asset", name: "inter-license.txt", source: fontLicense });
      },
    },
  ],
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
