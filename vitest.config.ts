import { defineConfig } from "vitest/config";

// These limits only catch a hang. They leave room for several workers on each core.
const shared = { expect: { requireAssertions: true }, testTimeout: 400_000, hookTimeout: 200_000 };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { ...shared, name: "main", include: ["test/**/*.test.ts"], exclude: ["test/clis/**"] } },
      { test: { ...shared, name: "backends", include: ["test/clis/*.test.ts"] } },
    ],
  },
});
