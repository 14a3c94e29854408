import assert from "node:assert/strict";
import { test } from "node:test";
import { merge } from "../client/merge.ts";
import { seeds } from "./random.ts";

const EXAMPLES: Record<string, [base: unknown, mine: unknown, theirs: unknown, merged: unknown]> = {
  "the same field changed twice keeps mine": [{ a: 1 }, { a: 2 }, { a: 3 }, { a: 2 }],
  "a removed key stays removed": [{ a: 1, b: 1 }, { b: 1 }, { a: 1, b: 2 }, { b: 2 }],
  "null is a value and not a removal": [
    { a: 1, b: 1 },
    { a: null, b: 1 },
    { a: 1, b: 2 },
    { a: null, b: 2 },
  ],
  "the same item added twice appears once": [["a"], ["a", "b", "c"], ["a", "b"], ["a", "b", "c"]],
  "a list that both sides started has the items of both": [{}, { mon: ["a"] }, { mon: ["b"] }, { mon: ["b", "a"] }],
  "a list that was null has the items of both": [{ x: null }, { x: ["a"] }, { x: ["b"] }, { x: ["b", "a"] }],
  "new items whose id is null are not one item": [
    [],
    [{ id: null, a: 1 }],
    [{ id: null, a: 2 }],
    [
      { id: null, a: 2 },
      { id: null, a: 1 },
    ],
  ],
  "a range that both sides started is mine": [{}, { x: [1, 2] }, { x: [3, 4] }, { x: [1, 2] }],
  "a range is merged by position": [
    [0, 9],
    [1, 8],
    [0, 7],
    [1, 8],
  ],
  "a board is merged by position": [
    ["", ""],
    ["x", ""],
    ["", "o"],
    ["x", "o"],
  ],
  "two reorderings lose and repeat nothing": [
    ["a", "b", "c"],
    ["b", "a", "c"],
    ["a", "c", "b"],
    ["b", "a", "c"],
  ],
  "my reordering survives their edit": [
    [{ id: 1 }, { id: 2 }],
    [{ id: 2 }, { id: 1 }],
    [{ id: 1, done: true }, { id: 2 }],
    [{ id: 2 }, { id: 1, done: true }],
  ],
  "items with an id are merged field by field": [
    [{ id: 1 }],
    [{ id: 1, a: 1 }],
    [{ id: 1, b: 2 }],
    [{ id: 1, a: 1, b: 2 }],
  ],
  "chosen numbers that both sides swapped are not doubled": [
    [1, 2],
    [2, 3],
    [1, 3],
    [2, 3],
  ],
};

for (const [name, [base, mine, theirs, merged]] of Object.entries(EXAMPLES)) {
  test(name, () => assert.deepEqual(merge(base, mine, theirs), merged));
}

test("an edit that meets no other is kept whole, and nothing given is changed", () => {
  for (const [seed, random] of seeds(2000)) {
    const [base, mine, theirs] = [random.json(), random.json(), random.json()];
    const before = JSON.stringify([base, mine, theirs]);
    assert.deepEqual(merge(base, mine, base), mine, `seed ${seed}`);
    assert.deepEqual(merge(base, base, theirs), theirs, `seed ${seed}`);
    assert.deepEqual(merge(base, mine, mine), mine, `seed ${seed}`);
    const merged = merge(base, mine, theirs);
    assert.deepEqual(JSON.parse(JSON.stringify(merged)), merged, `seed ${seed}`);
    assert.equal(JSON.stringify([base, mine, theirs]), before, `seed ${seed}`);
  }
});

test("edits to different fields both survive at any depth", () => {
  for (const [seed, random] of seeds(1000)) {
    const path = Array.from({ length: random.below(4) }, () => random.pick(["a", "constructor", "__proto__"]));
    const nest = (left: unknown, right: unknown) =>
      path.reduce<unknown>((inner, key) => ({ [key]: inner }), { left, right });
    const [left, right, newLeft, newRight] = [random.json(), random.json(), random.json(), random.json()];
    const merged = merge(nest(left, right), nest(newLeft, right), nest(left, newRight));
    assert.deepEqual(merged, nest(newLeft, newRight), `seed ${seed}`);
  }
});

test("a list holds what either side added and lacks what either side removed", () => {
  for (const [seed, random] of seeds(2000)) {
    const base = ["a", "b", "c", "d"].slice(random.below(5));
    const edit = (added: string[]) => [...base, ...added].filter(() => random.below(3));
    const [mine, theirs] = [edit(["m", "x"]), edit(["t", "x"])];
    const expected = [...new Set([...mine, ...theirs])].filter(
      (item) => !base.includes(item) || (mine.includes(item) && theirs.includes(item)),
    );
    assert.deepEqual(merge(base, mine, theirs).toSorted(), expected.toSorted(), `seed ${seed}`);
  }
});
