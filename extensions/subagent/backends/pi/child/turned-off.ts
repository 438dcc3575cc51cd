import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const WRITING_TOOLS = ["bash", "edit", "write"];

/**
 * Returns a function that lists the tools that were on in this session and are off now. pi does not say who turned a
 * tool off, but this extension is loaded first, so it sees the tools before any other extension has changed them.
 */
export function watchTurnedOffTools(pi: ExtensionAPI): () => string[] {
  const wereOn = new Set<string>();
  pi.on("session_start", ({ reason }) => {
    // A resumed session starts with the tools that it ended with, so what an extension turned off is already missing.
    const earlier = reason === "resume" ? WRITING_TOOLS : [];
    for (const name of [...earlier, ...pi.getActiveTools()]) wereOn.add(name);
  });
  return () => {
    const active = pi.getActiveTools();
    for (const name of active) wereOn.add(name);
    // A tool that has gone, as when its MCP server disconnects, was not turned off and may come back.
    const present = pi.getAllTools().filter(({ exposure }) => exposure !== "hidden");
    for (const name of wereOn) if (!present.some((tool) => tool.name === name)) wereOn.delete(name);
    return [...wereOn].filter((name) => !active.includes(name));
  };
}
