export type Environment = Record<string, string | undefined>;

/** What coding agents set for their own children. Some CLIs refuse to start, or change behaviour, when they find one. */
const HOST_MARKERS =
  /^(CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|SESSION_ID|CHILD_SESSION)|CODEX_(SANDBOX.*|THREAD_ID|CI)|CURSOR_AGENT|GEMINI_CLI|OPENCODE(_PID)?|AI_AGENT|PI_(CODING_AGENT|SESSION_(ID|FILE)|PROVIDER|MODEL|REASONING_LEVEL))$/;

/** This process's variables, less the host's markers, with `changes` on top. An undefined value removes a variable. */
export function childEnvironment(changes: Environment): Environment {
  const inherited = Object.entries(process.env).filter(([name]) => !HOST_MARKERS.test(name));
  return { ...Object.fromEntries(inherited), ...changes };
}
