export { default } from "../index.ts";

/*
 * A child behind a launcher loads this file. pi would cache our compiled files under their paths, which are new for each
 * child, and never remove them, so the child starts with that cache off. The far side's own extensions load next, and need it.
 */
delete process.env.JITI_FS_CACHE;
