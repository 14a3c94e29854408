import {
  hasId,
  hasMoved,
  type Keyed,
  keyed,
  keyedLike,
  labelOf,
  locate,
  mapItems,
  nameOf,
  type Placed,
} from "./items.ts";
import { isObject, same } from "./json.ts";
import type { Fields } from "./tools.ts";

/** A value before and after this view's edit, in the other view's state, and once the edit is made again on that. */
type Sides<Value = unknown> = [base: Value, mine: Value, theirs: Value, again: Value];

/** Combine two edits of `base`. Where both changed the same value, or moved the same item, `mine` wins. */
export function merge<Value>(base: Value | undefined, mine: Value, theirs: Value): Value {
  return new Merge([base, mine, theirs, mine]).result as Value;
}

/** One edit, combined with another view's state. Where both changed a number, `again` supplies it. */
export class Merge {
  readonly result: unknown;
  /** The edit's new item has an id or key that the other view took first, and `again` has found it another. */
  isRenumbered = false;
  /** The edit would land on one of the other view's new items. */
  hitsAnother = false;
  /** The edit changed something that the other view has removed, or changed beyond recognition. */
  missedItem = false;
  #places: Map<unknown, Placed | null>[];
  #taken: Set<string>;

  /** `taken` gathers the keys that both views gave to new items, since later edits mean this view's item by them. */
  constructor(sides: Sides, taken = new Set<string>()) {
    this.#places = sides.map(locate);
    this.#taken = taken;
    this.result = this.#followMoves(this.#values(...sides));
  }

  /** Where each side has an item, if the three states leave no doubt about it. */
  #find(item: unknown): (Placed | null | undefined)[] {
    const name = nameOf(item);
    const found = this.#places.map((places) => places.get(name));
    return found.slice(0, 3).includes(null) ? [] : found;
  }

  #values(...sides: Sides): unknown {
    const [base, mine, theirs, again] = sides;
    if (same(mine, base)) return theirs;
    if (base !== undefined && theirs === undefined) return this.#removedThere(base, mine, again);
    // Without a name to follow, a move looks like a removal, and leaves the other's edit behind.
    if (mine === undefined && isObject(base) && !same(theirs, base)) this.missedItem ||= !this.#find(base).length;
    if (same(again, mine) && (same(theirs, base) || same(theirs, mine))) return mine;
    if (isObject(mine) && isObject(theirs)) return this.#objects(base, mine, theirs, again);
    if ([base, mine, theirs].every(Array.isArray)) {
      return this.#lists(...([base, mine, theirs, Array.isArray(again) ? again : mine] as Sides<unknown[]>));
    }
    return typeof mine === "number" && typeof again === "number" && theirs !== base ? again : mine;
  }

  /** An edit brings the value back, unless its function leaves it out when it is called again. */
  #removedThere(base: unknown, mine: unknown, again: unknown): unknown {
    const [was, here, there] = isObject(base) ? this.#find(base) : [];
    const isEdited = mine !== undefined;
    // An item that has lost its name here must not pass for a removed one.
    const isRenamed = isEdited && !here;
    if (isRenamed) this.#places[0]?.set(nameOf(base), null);
    const isDropped = isEdited && again === undefined;
    this.missedItem ||= was && there ? isRenamed || !hasMoved(was, there) : isDropped || (isRenamed && isObject(base));
    return isDropped ? undefined : mine;
  }

  #objects(base: unknown, mine: Fields, theirs: Fields, again: unknown): Fields {
    // Maps, because a user's key may be "constructor" or "__proto__".
    const entries = (fields: unknown) => new Map(Object.entries(isObject(fields) ? fields : {}));
    const before = entries(base);
    for (const [key, value] of entries(mine)) {
      // Where both sides start a list, each has added to an empty one. Numbers are more likely a range or a point.
      const isNewList = isObject(base) && !before.get(key) && Array.isArray(value) && Array.isArray(theirs[key]);
      if (isNewList && typeof value[0] !== "number") before.set(key, []);
    }
    return Object.fromEntries(this.#entries(before, entries(mine), entries(theirs), entries(again ?? mine)));
  }

  #lists(...[base, mine, theirs, again]: Sides<unknown[]>): unknown[] {
    if (isPositional(base, mine, theirs)) {
      const row = again.length === base.length ? again : mine;
      return base.map((item, at) => this.#values(item, mine[at], theirs[at], row[at]));
    }
    const before = keyed(base);
    const there = keyedLike(before, theirs);
    const redone = keyedLike(new Map([...before, ...there]), again);
    return [...this.#entries(before, keyedLike(before, mine, true), there, redone).values()];
  }

  #entries(...sides: Sides<Keyed>): Keyed {
    const [base, mine, theirs] = sides;
    const order = (map: Keyed) => [...map.keys()].filter((key) => base.has(key) && mine.has(key));
    const takesTheirOrder = same(order(mine), order(base)) && !same([...theirs.keys()], [...base.keys()]);
    const [first, second] = takesTheirOrder ? [theirs, mine] : [mine, theirs];
    this.#noteTakenKeys(...sides);
    const merged: Keyed = new Map();
    for (const key of new Set([...first.keys(), ...second.keys()])) {
      const value = this.#values(...(sides.map((side) => side.get(key)) as Sides));
      if (value !== undefined) merged.set(key, value);
    }
    return merged;
  }

  #noteTakenKeys(...[base, mine, theirs, again]: Sides<Keyed>): void {
    const isFresh = ([key, item]: [string, unknown]) =>
      !mine.has(key) && !theirs.has(key) && (!hasId(item) || key.startsWith("1 "));
    const hasFreshKey = [...again].some(isFresh);
    for (const key of this.#taken) this.hitsAnother ||= base.has(key) && !same(base.get(key), mine.get(key));
    for (const [key, item] of mine) {
      if (base.has(key)) continue;
      const [was, , there] = this.#find(item);
      const rival = theirs.get(key) ?? (hasFreshKey && hasId(item) ? there?.item : undefined);
      if (was || rival === undefined) continue;
      if (hasFreshKey) this.isRenumbered = true;
      else if (hasId(item) && labelOf(item) !== labelOf(rival)) this.hitsAnother = true;
      else continue;
      if (!same(item, rival)) this.#taken.add(key);
    }
  }

  /** Each list was merged by itself, so an item that moved may be in two of them, with one side's edits in each. */
  #followMoves(merged: unknown): unknown {
    const present = new Set<string>();
    mapItems(merged, ({ item, list }) => present.add(`${list}/${nameOf(item)}`) && item);
    const settled = new Set<Placed>();
    return mapItems(merged, ({ item, list }) => {
      const [was, here, there, again] = this.#find(item);
      if (!was || !there) return item;
      if ([here, there].some((side) => side && side.list !== was.list && !hasMoved(was, side))) {
        this.missedItem ||= !same(was, here) && !same(was, there);
        return item;
      }
      // A bare text that turns up in another list may be a tag, which has not moved at all.
      if (!here) return there.list !== was.list && isObject(item) ? undefined : item;
      const home = here.list === was.list ? there.list : here.list;
      if (list !== home) return present.has(`${home}/${nameOf(item)}`) ? undefined : item;
      if (home === was.list) return item;
      if (settled.has(was)) return undefined;
      settled.add(was);
      return this.#values(was.item, here.item, there.item, (again ?? here).item);
    });
  }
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
