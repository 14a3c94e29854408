import {
  forEachItem,
  forEachList,
  hasId,
  hasMoved,
  interleave,
  type Keyed,
  keyed,
  keyedLike,
  labelOf,
  locate,
  mapItems,
  mentions,
  nameOf,
  type Place,
  type Placed,
  slides,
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
  /** The edit would land on one of the other view's new items, or move an item into something that is gone. */
  isLeftOut = false;
  /** The edit changed something that the other view has removed, or changed beyond recognition. */
  missedItem = false;
  /** Both views changed something that was not merged part by part. Only then can a move have split an item. */
  #isContested = false;
  #sides: Sides;
  #places: Map<unknown, Placed | null>[] = [];
  #taken: Set<string>;

  /** `taken` gathers the keys that both views gave to new items, since later edits mean this view's item by them. */
  constructor(sides: Sides, taken = new Set<string>()) {
    this.#sides = sides;
    this.#taken = taken;
    const merged = this.#values(...sides);
    this.result = this.#isContested ? this.#followMoves(merged) : merged;
  }

  /** Most edits need no search of the whole state, so it waits until one does. */
  #placesOn(side: number): Map<unknown, Placed | null> {
    this.#places[side] ??= locate(this.#sides[side]);
    return this.#places[side];
  }

  /** Where each side has an item, if the three states leave no doubt about it. */
  #find(item: unknown): (Placed | null | undefined)[] {
    return this.#findName(nameOf(item));
  }

  #findName(name: unknown): (Placed | null | undefined)[] {
    const found = this.#sides.map((_, side) => this.#placesOn(side).get(name));
    return found.slice(0, 3).includes(null) ? [] : found;
  }

  #values(...sides: Sides): unknown {
    const [base, mine, theirs, again] = sides;
    if (same(mine, base)) return theirs;
    if (same(again, mine) && same(theirs, base)) return mine;
    if (same(again, mine) && same(theirs, mine)) {
      this.#isContested = true;
      return mine;
    }
    if (isObject(mine) && isObject(theirs)) return this.#objects(base, mine, theirs, again);
    if ([base, mine, theirs].every(Array.isArray)) {
      return this.#lists(...([base, mine, theirs, Array.isArray(again) ? again : mine] as Sides<unknown[]>));
    }
    this.#isContested ||= base !== undefined && typeof base !== "number" && !same(theirs, base);
    if (base !== undefined && theirs === undefined) return this.#removedThere(base, mine, again);
    // Without a name to follow, a move looks like a removal, and leaves the other's edit behind.
    if (mine === undefined && isObject(base) && !same(theirs, base)) this.missedItem ||= !this.#find(base).length;
    return typeof mine === "number" && typeof again === "number" && theirs !== base ? again : mine;
  }

  /** An edit brings the value back, unless its function leaves it out when it is called again. */
  #removedThere(base: unknown, mine: unknown, again: unknown): unknown {
    const [was, here, there] = isObject(base) ? this.#find(base) : [];
    const isEdited = mine !== undefined;
    // An item that has lost its name here must not pass for a removed one.
    const isRenamed = isEdited && !here;
    if (isRenamed) this.#placesOn(0).set(nameOf(base), null);
    const isDropped = isEdited && again === undefined;
    if (isDropped && !there) {
      forEachItem(mine, ({ item }) => {
        const [from, to, kept] = this.#find(item);
        this.isLeftOut ||= !!kept && from?.list !== to?.list;
      });
    }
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
      if (!same(again, mine) && slides(theirs, again)) return again;
      const row = again.length === base.length ? again : mine;
      return base.map((item, at) => this.#values(item, mine[at], theirs[at], row[at]));
    }
    const before = keyed(base);
    const there = keyedLike(before, theirs);
    const here = keyedLike(before, mine, true);
    const redone = keyedLike(new Map([...before, ...there]), again);
    const merged = this.#entries(before, here, there, redone);
    if (again === mine || merged.size <= again.length) return [...merged.values()];
    const wasFull = theirs.length === again.length && slides(base, mine) && slides(theirs, again);
    return capped([before, here, there, redone], wasFull) ?? [...merged.values()];
  }

  #entries(...sides: Sides<Keyed>): Keyed {
    const [base, mine, theirs, again] = sides;
    this.#noteTakenKeys(...sides);
    this.#isContested ||= [...base.keys()].some((key) => !mine.has(key) && !theirs.has(key));
    const merged: Keyed = new Map();
    for (const key of orderOf(...sides)) {
      const value = this.#values(base.get(key), mine.get(key), theirs.get(key), again.get(key));
      if (value !== undefined) merged.set(key, value);
    }
    return merged;
  }

  #noteTakenKeys(...[base, mine, theirs, again]: Sides<Keyed>): void {
    const isFresh = (key: string) => !theirs.has(key) && !mine.has(key) && (!hasId(again.get(key)) || key[0] === "#");
    const hasFreshKey = [...again.keys()].some(isFresh);
    for (const key of this.#taken) this.isLeftOut ||= base.has(key) && !same(base.get(key), mine.get(key));
    for (const [key, item] of mine) {
      if (base.has(key)) continue;
      const mayBeElsewhere = hasFreshKey && hasId(item) && this.#placesOn(2).has(nameOf(item));
      if (!theirs.has(key) && !mayBeElsewhere) continue;
      const [was, , there] = this.#find(item);
      const rival = theirs.get(key) ?? there?.item;
      if (was || rival === undefined) continue;
      if (hasFreshKey) this.isRenumbered = true;
      else if (hasId(item) && labelOf(item) !== labelOf(rival)) this.isLeftOut = true;
      else continue;
      if (!same(item, rival)) this.#taken.add(key);
    }
  }

  /** An item's list. One that is inside a known item stays the same list wherever that item moves. */
  #listOf({ list, owner }: Place): string {
    return this.#findName(owner).length ? list.slice(list.lastIndexOf("\n")) : list;
  }

  /** Each list was merged by itself, so an item that moved may be in two of them, with one side's edits in each. */
  #followMoves(merged: unknown): unknown {
    const present = new Set<string>();
    forEachItem(merged, (placed) => present.add(`${this.#listOf(placed)}/${nameOf(placed.item)}`));
    const listsHere = new Set<string>();
    forEachList(this.#sides[1], (_, place) => listsHere.add(this.#listOf(place)));
    const settled = new Set<Placed>();
    return mapItems(merged, (placed) => {
      const { item } = placed;
      const [was, here, there, again] = this.#find(item);
      // One view moved a card's id to another list, and the other deleted both the id and the card that it stood for.
      if (was && !(here && there) && mentions(this.#sides[0], item) > 1 && mentions(merged, item) === 1) {
        this.missedItem ||= !!here;
        return undefined;
      }
      if (!was || !there) return item;
      if ([here, there].some((side) => side && side.list !== was.list && !hasMoved(was, side))) {
        this.missedItem ||= !same(was, here) && !same(was, there);
        return item;
      }
      if (!here) {
        // A bare text that turns up in another list may be a tag, which has not moved at all.
        const hasLeft = there.list !== was.list && isObject(item);
        // This view may have removed only what held the item, after the other had taken it out.
        return hasLeft && listsHere.has(this.#listOf(was)) ? undefined : item;
      }
      const home = this.#listOf(this.#listOf(here) === this.#listOf(was) ? there : here);
      if (this.#listOf(placed) !== home) {
        const arrives = present.has(`${home}/${nameOf(item)}`) || (again && this.#listOf(again) === home);
        return arrives ? undefined : item;
      }
      if (home === this.#listOf(was)) return item;
      if (settled.has(was)) return undefined;
      settled.add(was);
      return this.#values(was.item, here.item, there.item, (again ?? here).item);
    });
  }
}

/** This view's order if it moved anything, else the other's, in which a function has put its new items again. */
function orderOf(...[base, mine, theirs, again]: Sides<Keyed>): string[] {
  const keysIn = (side: Keyed, other: Keyed) => [...side.keys()].filter((key) => other.has(key));
  const theirKeys = [...theirs.keys()];
  const isReordered = !same(keysIn(mine, base), keysIn(base, mine));
  if (isReordered || same(theirKeys, [...base.keys()])) return interleave(mine, theirs);
  return interleave(same(keysIn(again, theirs), theirKeys) ? again : theirs, mine);
}

/** The list as the function left it, if it dropped items to make room for its own. */
function capped([base, mine, theirs, again]: Sides<Keyed>, wasFull: boolean): unknown[] | undefined {
  const added = [...mine].filter(([key]) => !base.has(key));
  // A function that ignores the list it gets drops items too, but then it keeps none that the other view added.
  const keepsTheirs = [...theirs.keys()].some((key) => !base.has(key) && !mine.has(key) && again.has(key));
  // An edit by index drops an item as well, but leaves the others in their places.
  const theirKeys = [...theirs.keys()];
  const shifts = [...again.keys()].some((key, at) => theirs.has(key) && key !== theirKeys[at]);
  if (!added.length || !((keepsTheirs && shifts) || wasFull)) return undefined;
  // An id that the function draws at random stays the one that the view has shown.
  return [...again].map(([key, item]) => (hasId(item) && !theirs.has(key) ? (added.shift()?.[1] ?? item) : item));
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
