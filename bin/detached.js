import { load } from "./load.js";

const { main } = await load("service/detached/main.ts");
await main();
