import { paragraphs } from "../../common/text.ts";
import { jobJson } from "../../jobs/json.ts";
import { remarkTexts } from "../../jobs/remarks.ts";
import { headline, listLine } from "../../jobs/report.ts";
import { describeDiagnosis, diagnose } from "../../service/doctor.ts";
import { placeOf, StandaloneHost } from "../standalone.ts";
import { type Command, readArguments, textFlag } from "./command.ts";

export const jobs: Command = {
  usage: "jobs [id]",
  summary: "List the jobs of every window and project, or show one",
  async run(args) {
    const [id] = readArguments(args, {}, 1).words;
    const known = new StandaloneHost().runtime.jobs;
    if (!id) {
      const { records } = known.search().listAll();
      return {
        text: records.map(listLine).join("\n") || "There are no jobs.",
        json: { jobs: records.map((record) => jobJson(record)) },
      };
    }
    const job = known.find(id);
    const { record, log } = job;
    return {
      text: paragraphs([headline(record), `Task: ${record.task}`, ...remarkTexts(job, "shell")].join("\n"), log.text),
      json: jobJson(record, log.text),
    };
  },
};

export const doctor: Command = {
  usage: "doctor [--cwd DIR]",
  summary: "Show which backends and accounts are usable, and which files failed to load",
  async run(args) {
    const place = placeOf(readArguments(args, { cwd: textFlag }).flags.cwd);
    const host = new StandaloneHost();
    const diagnosis = await diagnose(host.caller(place, false), host.runtime).finally(() => host.runtime.pool.close());
    return { text: describeDiagnosis(diagnosis, place.cwd), json: diagnosis, exitCode: diagnosis.isWell ? 0 : 1 };
  },
};
