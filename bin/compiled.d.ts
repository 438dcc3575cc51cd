export function loadCompiled(entry: string, piPackages?: Record<string, unknown>): unknown;
