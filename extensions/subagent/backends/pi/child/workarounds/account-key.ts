import type { ApiKeyCredential, CredentialStore, Provider } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

type Variables = Map<string, string | undefined>;

/**
 * Makes a key among the account's variables the one that is sent. pi prefers `--api-key`, auth.json and models.json to
 * any variable, and gives extensions no say, so this answers in place of its private store of credentials.
 */
export function preferAccountKey({ modelRegistry }: ExtensionContext, names: string[]): void {
  const account: Variables = new Map(names.map((name) => [name, process.env[name]]));
  const { credentials } = (modelRegistry as unknown as { runtime: { credentials: CredentialStore } }).runtime;
  const readStored = credentials.read.bind(credentials);
  credentials.read = async (providerId, options) => {
    const stored = await readStored(providerId, options);
    const provider = modelRegistry.getProvider(providerId);
    const own = provider && (await credentialOf(account, provider));
    if (!own) return stored;
    // A stored key may come with settings, such as an endpoint, which the account's key needs too.
    const settings = stored?.type === "api_key" ? Object.entries(stored.env ?? {}) : [];
    return { ...own, env: Object.fromEntries(settings.filter(([name]) => !account.has(name))) };
  };
}

/** The account may set a variable that pi knows for the provider, one that models.json names, or `<PROVIDER>_API_KEY`. */
async function credentialOf(account: Variables, provider: Provider): Promise<ApiKeyCredential | undefined> {
  // Given a credential with no key, a provider passes over models.json and looks at its usual variables.
  const usual = await resolveFrom(account, provider, { type: "api_key" });
  if (usual) return { type: "api_key", key: usual.key };
  const configured = await resolveFrom(account, provider, undefined);
  const isFromAccount = configured?.valuesRead.some((value) => configured.key?.includes(value));
  const conventionalName = `${provider.id.toUpperCase().replace(/\W/g, "_")}_API_KEY`;
  const key = isFromAccount ? configured?.key : account.get(conventionalName);
  return key ? { type: "api_key", key } : undefined;
}

/** How the provider would sign in if the account's variables were the only ones. It is undefined if it would use none. */
async function resolveFrom(
  account: Variables,
  provider: Provider,
  credential: ApiKeyCredential | undefined,
): Promise<{ key?: string; valuesRead: string[] } | undefined> {
  const valuesRead: string[] = [];
  const env = async (name: string): Promise<string | undefined> => {
    const value = account.get(name);
    if (value) valuesRead.push(value);
    return value;
  };
  const method = provider.auth.apiKey;
  const input = { ctx: { env, fileExists: async () => false }, credential, signal: new AbortController().signal };
  try {
    // Resolving would run a key's `!command`, which may ask for a password. A check only reads the variables.
    await (method?.check ? method.check(input) : method?.resolve(input));
    const result = valuesRead.length > 0 ? await method?.resolve(input) : undefined;
    return result && { key: result.auth.apiKey, valuesRead };
  } catch {
    // The provider throws when models.json names a variable that is not set.
    return undefined;
  }
}
