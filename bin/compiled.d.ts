export function loadCompiled(entry: string, piRequire?: (name: string) => unknown): unknown;
