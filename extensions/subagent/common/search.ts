import { distance } from "fastest-levenshtein";
import fuzzysort from "fuzzysort";

/** Best match first; everything, in order, for an empty query. */
export function search<Item>(query: string, items: readonly Item[], keys: ((item: Item) => string)[]): Item[] {
  if (!query.trim()) return [...items];
  return fuzzysort.go(query, items, { keys, limit: 0, threshold: 0.2 }).map((match) => match.obj);
}

/** Candidates a slip or two of the finger away, nearest first. Fuzzy search alone misses swapped letters. */
export function typosOf(word: string, candidates: readonly string[]): string[] {
  const [lower, letters] = [word.toLowerCase(), [...word.toLowerCase()].sort().join("")];
  const slips = (candidate: string): number => {
    const edits = distance(lower, candidate.toLowerCase());
    return edits === 2 && [...candidate.toLowerCase()].sort().join("") === letters ? 1 : edits;
  };
  return candidates
    .filter((candidate) => slips(candidate) <= (word.length > 7 ? 2 : 1))
    .sort((a, b) => slips(a) - slips(b));
}

/** A sentence with a leading space, or nothing. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  const short = word.slice(0, 200);
  const near = [...new Set([...typosOf(short, candidates), ...search(short, candidates, [(name) => name])])];
  return near.length > 0 ? ` Did you mean ${near.slice(0, 3).join(", ")}?` : "";
}
