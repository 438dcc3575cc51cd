import * as codingAgent from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";
import * as typebox from "@sinclair/typebox";
import * as typeboxValue from "@sinclair/typebox/value";
import { loadCompiled } from "../../../../../bin/compiled.js";

/** Only pi's loader can find these, and the compiled code does not go through it. */
const PI_PACKAGES = {
  "@earendil-works/pi-coding-agent": codingAgent,
  "@earendil-works/pi-tui": tui,
  "@sinclair/typebox": typebox,
  "@sinclair/typebox/value": typeboxValue,
};

export type Features = typeof import("./features.ts");

export const features = loadCompiled("hosts/pi/register/features.ts", PI_PACKAGES) as Features;
