import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    setupFiles: ["./tracing.ts"],
    reporters: ["default", ["junit", { outputFile: "junit.xml" }]],
  },
});
