import { isHead, isStep, outcomeOf } from "./store.ts";

function tally(items, nameOf) {
  const groups = Object.entries(Object.groupBy(items, nameOf)).sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([name, members]) => `${members.length} ${name}`).join(", ");
}

export function printSummary({ batches, kills }, records, heap) {
  const tasks = batches.flatMap((batch) => batch.tasks.map((task) => ({ ...batch, ...task })));
  const jobs = records.filter((record) => !isHead(record));
  const followUps = jobs.filter((record) => record.continues && !isStep(record));
  const resumes = records.filter((record) => isHead(record) && outcomeOf(record) !== "success");
  const sizes = heap.fifths.map(({ bytes }) => (bytes / 1e6).toFixed(2));
  const { jobs: measured, bytes, allowed } = heap.growth;
  console.log(`Tasks by kind: ${tally(tasks, ({ kind }) => kind)}.`);
  console.log(`Tasks by lane: ${tally(tasks, ({ lane }) => lane)}.`);
  console.log(`Tasks by way: ${tally(tasks, ({ way }) => way)}.`);
  console.log(`Tasks by fault: ${tally(tasks, ({ fault }) => fault)}.`);
  console.log(`Kills: ${tally([...kills.values()], ({ target }) => target)}.`);
  console.log(`Continued ${followUps.length} lost jobs, and resumed ${resumes.length} workflows.`);
  console.log(`Outcomes of ${jobs.length} jobs: ${tally(jobs, outcomeOf)}.`);
  console.log(`The steady window's heap, by fifth: ${sizes.join(", ")} MB.`);
  console.log(
    `It grew by ${Math.round(bytes / 1e3)} kB during the last ${measured} jobs, of ${Math.round(allowed / 1e3)} kB allowed.`,
  );
}
