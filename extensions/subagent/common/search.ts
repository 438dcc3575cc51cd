import { distance } from "fastest-levenshtein";
import fuzzysort from "fuzzysort";

/** Best match first; everything, in order, for an empty query. */
export function search<Item>(query: string, items: readonly Item[], keys: ((item: Item) => string)[]): Item[] {
  if (!query.trim()) return [...items];
  return fuzzysort.go(query, items, { keys, limit: 0, threshold: 0.2 }).map((match) => match.obj);
}

/** The candidates that are a typing mistake or two away, nearest first. Fuzzy search alone misses swapped letters. */
export function typosOf(word: string, candidates: readonly string[]): string[] {
  const mostMistakes = word.length > 7 ? 2 : 1;
  const mistakes = (candidate: string): number => mistakesBetween(word.toLowerCase(), candidate.toLowerCase());
  return candidates
    .filter((candidate) => mistakes(candidate) <= mostMistakes)
    .sort((a, b) => mistakes(a) - mistakes(b));
}

/** Two swapped letters take two edits, but are one mistake. */
function mistakesBetween(a: string, b: string): number {
  const edits = distance(a, b);
  const letters = (word: string): string => [...word].sort().join("");
  return edits === 2 && letters(a) === letters(b) ? 1 : edits;
}

/** A suggestion to append to a message, with its leading space. It is empty when nothing is near. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  const short = word.slice(0, 200);
  const near = [...new Set([...typosOf(short, candidates), ...search(short, candidates, [(name) => name])])];
  return near.length > 0 ? ` Did you mean ${near.slice(0, 3).join(", ")}?` : "";
}
