import { loadEntry } from "./compiled.ts";

// A pi child on this machine loads this file, as its parent loads index.ts.
export default (await loadEntry("child")).default;
