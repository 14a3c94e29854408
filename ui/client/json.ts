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

export function same(a: unknown, b: unknown): boolean {
  return a === b || fingerprint(a) === fingerprint(b);
}

/** Whether `whole` has a place for each field and item of `part`, at any depth. */
export function covers(whole: unknown, part: unknown): boolean {
  return Object.entries(typeof part === "object" ? (part ?? {}) : {}).every(([key, item]) => {
    const other = (whole as Fields | null)?.[key];
    return other !== undefined && covers(other, item);
  });
}

/** Whether `whole` is `part` but for more fields, at any depth. */
export function isPartOf(part: unknown, whole: unknown): boolean {
  if (typeof part !== "object" || !part || !whole) return part === whole;
  const [fields, other] = [part as Fields, whole as Fields];
  return fields.length === other.length && Object.entries(fields).every(([key, item]) => isPartOf(item, other[key]));
}

/** The value without the object fields that are null, at any depth. */
export function withoutNulls<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), function (this: unknown, _key, item) {
    return item === null && !Array.isArray(this) ? undefined : item;
  });
}
