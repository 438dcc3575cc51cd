import { load } from "./load.js";

const { main } = await load("detached");
await main();
