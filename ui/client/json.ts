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
  if (a === b || !((isObject(a) && isObject(b)) || (Array.isArray(a) && Array.isArray(b)))) return a === b;
  const [left, right, keys] = [a as Fields, b as Fields, Object.keys(a)];
  return (
    keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && same(left[key], right[key]))
  );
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
