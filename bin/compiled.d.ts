export function loadCompiled(entry: string, piPackages?: Record<string, unknown>): Promise<unknown>;
