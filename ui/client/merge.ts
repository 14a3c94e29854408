import { fingerprint, isObject, isPartOf, same } from "./json.ts";
import type { Fields } from "./tools.ts";

type Sides = [base: unknown, mine: unknown, replayed: unknown, theirs: unknown];

/** Combine two edits of `base`. Where both changed the same value, `mine` wins. */
export function merge<Value>(base: Value | undefined, mine: Value, theirs: Value): Value;
export function merge(base: unknown, mine: unknown, theirs: unknown): unknown {
  if (same(mine, base)) return theirs;
  if (same(theirs, base) || same(theirs, mine)) return mine;
  if (isObject(mine) && isObject(theirs)) return mergeObjects(base, mine, theirs);
  if (Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs)) return mergeLists(base, mine, theirs);
  return mine;
}

/**
 * Correct a merge, so that two increments count twice and two new items stay two. `replayed` is what this view's edits
 * give when they are made again on the other state. It supplies each number that this view changed.
 */
export function recount<Value>(merged: Value, ...sides: Sides): Value;
export function recount(merged: unknown, ...sides: Sides): unknown {
  const [base, mine, replayed, theirs] = sides;
  if (same(mine, replayed)) return merged;
  if (typeof merged === "number" && typeof mine === "number" && typeof replayed === "number") {
    return mine === base ? merged : replayed;
  }
  const known = new Set(keysOf(base));
  const added = (value: unknown) => keysOf(value).filter((key) => !known.has(key)).length;
  // The merge has taken two new items for one.
  if (added(merged) < Math.min(added(replayed), added(mine) + added(theirs))) return replayed;
  const within = (value: unknown, find: (parent: unknown) => unknown) => recount(value, ...(sides.map(find) as Sides));
  if (isObject(merged)) {
    const field = (key: string) => (parent: unknown) => (isObject(parent) ? parent[key] : undefined);
    return Object.fromEntries(Object.entries(merged).map(([key, value]) => [key, within(value, field(key))]));
  }
  if (!Array.isArray(merged)) return merged;
  const [before, after, again] = sides.map((list) => (Array.isArray(list) ? list.length : undefined));
  // The merge has taken two edits of one item for two, or brought back an item that the other view removed.
  if (again && again < merged.length && after === before && !merged.some(hasId)) {
    // Once an item is gone, an edit by index lands on the next one.
    const kept = new Set(keysOf(replayed));
    const hitsAnother = keysOf(merged).some((key) => known.has(key) && !kept.has(key));
    if (added(theirs) || !hitsAnother) return replayed;
  }
  const keptLength = [before, after, again].every((length) => length === merged.length);
  const indexes = new Map(sides.map((list) => [list, byIdentity(Array.isArray(list) ? list : [])]));
  return [...byIdentity(merged)].map(([identity, item], at) => {
    if (hasId(item)) return within(item, (list) => indexes.get(list)?.get(identity));
    const hasMoved = !keptLength || (isObject(item) && !same(item, (mine as unknown[])[at]));
    return hasMoved ? item : within(item, (list) => (list as unknown[])[at]);
  });
}

function mergeObjects(base: unknown, mine: Fields, theirs: Fields): Fields {
  // Maps, because a user's key may be "constructor" or "__proto__".
  const entries = (fields: Fields) => new Map(Object.entries(fields));
  const before = entries(isObject(base) ? base : {});
  for (const [key, value] of entries(mine)) {
    // Where both sides start a list, each has added to an empty one. Numbers are more likely a range or a point.
    const isNewList = isObject(base) && !before.get(key) && Array.isArray(value) && Array.isArray(theirs[key]);
    if (isNewList && typeof value[0] !== "number") before.set(key, []);
  }
  return Object.fromEntries(mergeMaps(before, entries(mine), entries(theirs)));
}

function mergeLists(base: unknown[], mine: unknown[], theirs: unknown[]): unknown[] {
  // An item that has only gained or lost fields, as in a deploy, is still the same item.
  const known = theirs.map((item, at) => (isPartOf(base[at], item) || isPartOf(item, base[at]) ? base[at] : item));
  if (isPositional(base, mine, known)) return base.map((item, at) => merge(item, mine[at], theirs[at]));
  return [...mergeMaps(byIdentity(base), byIdentity(mine), byIdentity(known, theirs)).values()];
}

function mergeMaps(base: Map<string, unknown>, mine: typeof base, theirs: typeof base): typeof base {
  const order = (map: typeof base) => [...map.keys()].filter((key) => base.has(key) && mine.has(key));
  const [first, second] = same(order(mine), order(base)) ? [theirs, mine] : [mine, theirs];
  const merged = new Map<string, unknown>();
  for (const key of new Set([...first.keys(), ...second.keys()])) {
    const value = merge(base.get(key), mine.get(key), theirs.get(key));
    if (value !== undefined) merged.set(key, value);
  }
  return merged;
}

/** Whether position matters more than membership, as in a range, a row of sliders or a board. */
function isPositional(base: unknown[], mine: unknown[], theirs: unknown[]): boolean {
  if (mine.length !== base.length || theirs.length !== base.length) return false;
  return base.every(
    (item, at) =>
      !hasId(item) &&
      (typeof item === "number" || Array.isArray(item) || same(item, mine[at]) || same(item, theirs[at])),
  );
}

/** An item is known by its `id` if it has one, else by its value; repeats are told apart by counting. */
function byIdentity(items: unknown[], values = items): Map<string, unknown> {
  const seen = new Map<string, number>();
  return new Map(
    items.map((item, at) => {
      const identity = fingerprint(hasId(item) ? { id: item.id } : item);
      const repeat = (seen.get(identity) ?? 0) + 1;
      seen.set(identity, repeat);
      return [`${repeat} ${identity}`, values[at]];
    }),
  );
}

function keysOf(value: unknown): string[] {
  return Array.isArray(value) ? [...byIdentity(value).keys()] : isObject(value) ? Object.keys(value) : [];
}

function hasId(item: unknown): item is { id: unknown } {
  return isObject(item) && item.id != null;
}
