/** Recognises the items of lists in other versions of a state. */
import { fingerprint, isObject, same } from "./json.ts";
import type { Fields } from "./tools.ts";

export type Keyed = Map<string, unknown>;

export interface Place {
  /** The path to a list. Each item on the way starts a new line. */
  list: string;
  /** The name of the item that holds that list, if any. */
  owner?: unknown;
}

export interface Placed extends Place {
  item: unknown;
}

/** Each waiting edit leaves a state, and those share most of their items. */
function remembered<Answer>(ask: (item: unknown) => Answer): (item: unknown) => Answer {
  const answers = new WeakMap<Fields, Answer>();
  return (item) => {
    if (!isObject(item)) return ask(item);
    if (!answers.has(item)) answers.set(item, ask(item));
    return answers.get(item) as Answer;
  };
}

export function hasId(item: unknown): item is Fields {
  return isObject(item) && item.id != null;
}

function isCounted({ id }: Fields): boolean {
  return Number(id) >= 0;
}

/** An object's texts besides its id, with their fields. */
function textsOf(item: unknown): [string, unknown][] {
  const fields = Object.entries(isObject(item) ? item : {});
  return fields.filter(([key, value]) => key !== "id" && value && typeof value === "string");
}

/** An object's first text, such as a name or a title. */
export function labelOf(item: unknown): unknown {
  return textsOf(item)[0]?.[1];
}

/** A deploy may have taken some of the fields away. */
function keepsTexts(before: unknown, after: unknown): boolean {
  const texts = textsOf(before);
  const kept = texts.filter(([key]) => (after as Fields)[key] !== undefined);
  return !texts.length || (kept.length > 0 && kept.every(([key, text]) => (after as Fields)[key] === text));
}

/** Whether an item with the same name in another list is the same item. Lists may each count their ids from 1. */
export function hasMoved(from: Placed, { item, list }: Placed): boolean {
  if (list === from.list) return false;
  if (!hasId(item)) return keepsTexts(from.item, item);
  return !isCounted(item) || labelOf(item) === labelOf(from.item);
}

/** What to look for in other lists. Columns and cards may each count their ids from 1, so a field's name is part of it. */
export const nameOf = remembered((item): unknown => {
  if (hasId(item)) return `#${item.id} ${isCounted(item) && Object.keys(item).find((key) => key !== "id")}`;
  return typeof item === "string" ? `"${item}"` : labelOf(item);
});

/** An item's key is its `id` if it has one, else its value. */
const keyOf = remembered((item) => (hasId(item) ? `#${JSON.stringify(item.id)}` : `=${fingerprint(item)}`));

/** Repeats are told apart by a count in front of their key. */
export function keyed(items: unknown[]): Keyed {
  const repeats = new Map<string, number>();
  const byKey: Keyed = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (byKey.has(key)) repeats.set(key, (repeats.get(key) ?? 0) + 1);
    byKey.set(byKey.has(key) ? `${repeats.get(key)}${key}` : key, item);
  }
  return byKey;
}

/** The keys of `first` in its order, with the others where `second` has them. What it ends with stays last. */
export function interleave(first: Keyed, second: Keyed): string[] {
  const keys = [...first.keys()];
  const waiting: string[] = [];
  let previous = "";
  for (const key of second.keys()) {
    if (first.has(key)) {
      if (waiting.length) keys.splice(keys.indexOf(previous) + 1, 0, ...waiting.splice(0));
      previous = key;
    } else waiting.push(key);
  }
  return [...keys, ...waiting];
}

/** Whether `after` is `before` with items taken from one end and others put at the other, as in a capped list. */
export function slides(before: unknown[], after: unknown[]): boolean {
  const losesStart = (from: unknown[], to: unknown[]) =>
    from.some((_, cut) => {
      const kept = from.length - cut;
      return cut > 0 && kept < to.length && to.every((item, at) => at >= kept || same(item, from[cut + at]));
    });
  return losesStart(before, after) || losesStart(before.toReversed(), after.toReversed());
}

/**
 * Like `keyed`, but an edited object without an id keeps the key that it has in `earlier`. It is known by its texts, or
 * by its place if it has none. After a single edit that kept the list's length, the place is enough.
 */
export function keyedLike(earlier: Keyed, items: unknown[], isOneEdit = false): Keyed {
  const current = keyed(items);
  const missing = [...earlier.keys()].flatMap((key, at) =>
    current.has(key) || !isObject(earlier.get(key)) ? [] : { key, item: earlier.get(key), at },
  );
  if (!missing.length) return current;
  const keptPlaces = isOneEdit && items.length === earlier.size;
  return new Map(
    [...current].map(([key, item], at) => {
      if (earlier.has(key) || !isObject(item)) return [key, item];
      // A deploy can give items an id, or take it away.
      const candidates = missing.filter((old) => !(hasId(old.item) && hasId(item)));
      const found =
        candidates.find((old) => keepsTexts(old.item, item) && (labelOf(old.item) || old.at === at)) ??
        candidates.find((old) => keptPlaces && old.at === at);
      if (found) missing.splice(missing.indexOf(found), 1);
      return [found?.key ?? key, item];
    }),
  );
}

/** A copy of `value` with each list item replaced by what `change` returns, or left out for undefined. */
export function mapItems(value: unknown, change: (placed: Placed) => unknown, list = "", owner?: unknown): unknown {
  if (Array.isArray(value)) {
    return value
      .map((item, at) =>
        mapItems(change({ item, list, owner }), change, `${list}\n${nameOf(item) ?? at}`, nameOf(item)),
      )
      .filter((item) => item !== undefined);
  }
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [key, mapItems(field, change, `${list}/${key}`, owner)]),
  );
}

type ListVisitor = (items: unknown[], place: Place) => void;

export function forEachList(value: unknown, visit: ListVisitor, list = "", owner?: unknown): void {
  if (Array.isArray(value)) {
    visit(value, { list, owner });
    value.forEach((item, at) => {
      forEachList(item, visit, `${list}\n${nameOf(item) ?? at}`, nameOf(item));
    });
  } else if (isObject(value)) {
    for (const key in value)
      if (typeof value[key] === "object") forEachList(value[key], visit, `${list}/${key}`, owner);
  }
}

export function forEachItem(value: unknown, visit: (placed: Placed) => void): void {
  forEachList(value, (items, { list, owner }) => {
    for (const item of items) visit({ item, list, owner });
  });
}

/** How often a text occurs in `state`, as a value or as a key. */
export function mentions(state: unknown, text: unknown): number {
  return typeof text === "string" ? JSON.stringify(state).split(JSON.stringify(text)).length - 1 : 0;
}

/** Where `state` has each item, by name. A name that it has twice gives null. */
export function locate(state: unknown): Map<unknown, Placed | null> {
  const places = new Map<unknown, Placed | null>([[undefined, null]]);
  forEachItem(state, (placed) => {
    const name = nameOf(placed.item);
    places.set(name, places.has(name) ? null : placed);
  });
  return places;
}
