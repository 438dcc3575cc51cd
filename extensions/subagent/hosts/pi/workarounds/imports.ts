let lastImport: Promise<unknown> = Promise.resolve();

/** pi's loader hands half-built modules to imports that overlap, so each import runs once and after the one before. */
export function onFirstUse<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () => {
    if (!loading) {
      loading = lastImport.then(load, load);
      lastImport = loading;
    }
    return loading;
  };
}

type Renderers = typeof import("../views/results.ts");
let loadedRenderers: Renderers | undefined;

/** A renderer cannot wait for an import, so this uses the `require` that pi's loader gives to every module. */
export function renderers(): Renderers {
  loadedRenderers ??= require("../views/results.ts") as Renderers;
  return loadedRenderers;
}
