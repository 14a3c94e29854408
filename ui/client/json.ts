import type { Fields } from "./tools.ts";

export function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value as JSON with sorted keys, so that equal values give equal text. */
export function fingerprint(value: unknown): string {
  return JSON.stringify(value, (_key, item) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

/** Whether two values that came from JSON are equal, whatever the order of their keys. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => same(item, b[at]));
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]));
}

export function copy<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}

/** `fresh` with the parts of `old` that it has left alone, so that `same` need not look inside them again. */
export function sharing(fresh: unknown, old: unknown): unknown {
  if (Array.isArray(fresh) && Array.isArray(old)) {
    const shift = old.length - fresh.length;
    // An item keeps its distance from the start or from the end.
    const items = fresh.map((item, at) => sharing(item, old[shift && same(item, old[at + shift]) ? at + shift : at]));
    return !shift && items.every((item, at) => item === old[at]) ? old : items;
  }
  if (!isObject(fresh) || !isObject(old)) return fresh;
  const [keys, oldKeys] = [Object.keys(fresh), Object.keys(old)];
  if (!same(keys, oldKeys)) return fresh;
  for (const key of keys) fresh[key] = sharing(fresh[key], old[key]);
  return keys.every((key) => fresh[key] === old[key]) ? old : fresh;
}

/** Whether `whole` has a place for each field and item of `part`, at any depth. */
export function covers(whole: unknown, part: unknown): boolean {
  return Object.entries(typeof part === "object" ? (part ?? {}) : {}).every(([key, item]) => {
    const other = (whole as Fields | null)?.[key];
    return other !== undefined && covers(other, item);
  });
}

/** The value without the object fields that are null, at any depth. */
export function withoutNulls<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), function (this: unknown, _key, item) {
    return item === null && !Array.isArray(this) ? undefined : item;
  });
}
