import { quantile } from "./figures.ts";

export const OUR_COLUMN = "pi-deputy";

/** The benchmark's one table. A cell holds either samples or a text. */
export class Table {
  #rows = new Map();

  #row(title, unit) {
    if (!this.#rows.has(title)) this.#rows.set(title, { unit, cells: {} });
    return this.#rows.get(title);
  }

  add(title, unit, value, column = OUR_COLUMN) {
    const { cells } = this.#row(title, unit);
    cells[column] = [...(cells[column] ?? []), value];
  }

  set(title, text, column = OUR_COLUMN) {
    this.#row(title).cells[column] = text;
  }

  print() {
    const columns = [...new Set([...this.#rows.values()].flatMap(({ cells }) => Object.keys(cells)))];
    const rows = Array.from(this.#rows, ([title, { unit, cells }]) => [
      title,
      ...columns.map((column) => describe(cells[column] ?? "", unit)),
    ]);
    for (const row of [["", ...columns], ["---", ...columns.map(() => "---")], ...rows])
      console.log(`| ${row.join(" | ")} |`);
  }
}

/** The median, and then the range that holds the middle half of the samples. */
function describe(cell, unit) {
  if (typeof cell === "string") return cell;
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(cell, share).toFixed(unit === "×" ? 2 : 0));
  const figure = unit === "×" ? `${middle}×` : `${middle} ${unit}`;
  return cell.length > 1 ? `${figure} (${low} to ${high})` : figure;
}
