import { defineConfig } from "vitest/config";

const shared = { expect: { requireAssertions: true }, testTimeout: 120_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { ...shared, name: "main", include: ["test/**/*.test.ts"], exclude: ["test/clis/**"] } },
      { test: { ...shared, name: "backends", include: ["test/clis/*.test.ts"], testTimeout: 240_000 } },
    ],
  },
});
