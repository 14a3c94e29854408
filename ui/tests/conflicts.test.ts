import assert from "node:assert/strict";
import { test } from "node:test";
import { ToolError } from "../client/results.ts";
import { type StateStatus, type Stored, SyncedState } from "../client/state.ts";
import type { Fields } from "../client/tools.ts";
import { type Random, seeds } from "./random.ts";

type Card = { id?: string | number; name: string; votes: number; note?: string; done?: boolean };
type Board = { todo: Card[]; doing: Card[]; shipped: Card[] };
type Change = (board: Board) => unknown;
type Tab = { set(change: Change, as?: Style): void; board(): Board };
type Style = "object" | "function" | "function over old state";

const LISTS = ["todo", "doing", "shipped"] as const;
const cardsOf = (board: Board) => LISTS.flatMap((list) => board[list]);
const listOf = (board: Board, name: string) => LISTS.find((list) => board[list].some((card) => card.name === name));
const take = (board: Board, name: string) => {
  const list = board[listOf(board, name) ?? "todo"];
  return list.flatMap((card, at) => (card.name === name ? list.splice(at, 1) : []));
};
const remove = (name: string) => (board: Board) => take(board, name);
const move = (name: string, to: keyof Board) => (board: Board) => board[to].push(...take(board, name));
const add = (card: Card) => (board: Board) => board.todo.push({ ...card });
const edit = (name: string, change: (card: Card) => unknown) => (board: Board) =>
  cardsOf(board).forEach((card) => void (card.name === name && change(card)));

/** Two tabs open `start` and edit it. The first saves, and then the second. */
async function race(start: Card[], first: (tab: Tab) => void, second: (tab: Tab) => void) {
  let stored: Stored = { state: { todo: start, doing: [], shipped: [] }, version: 1 };
  const open = async () => {
    let status = {} as StateStatus;
    const state = new SyncedState((changed) => (status = changed));
    state.attach({
      read: async () => structuredClone(stored),
      write: async ({ state, version }) => {
        if (version !== stored.version) throw new ToolError({ content: [], structuredContent: stored });
        stored = { state, version: version + 1 };
        return structuredClone(stored);
      },
    });
    await state.flush();
    const board = () => status.state as Board;
    const set = (change: Change, as: Style = "function") => {
      const run = (fields: Fields) => [change(fields as Board), fields][1] as Fields;
      if (as === "function") return state.set(run);
      const changed = run(structuredClone(board()));
      state.set(as === "object" ? changed : () => changed);
    };
    return { set, board, state };
  };
  const [one, two] = [await open(), await open()];
  first(one);
  second(two);
  await one.state.flush();
  const told = !(await two.state.flush());
  return { board: stored.state as Board, told };
}

/** What the users meant, whichever way the page wrote it. */
class Intent {
  cards = new Map<string, Card & { list: string }>();
  removed = new Set<string>();
  #random: Random;
  #hasIds: boolean;

  constructor(random: Random, hasIds: boolean) {
    this.#random = random;
    this.#hasIds = hasIds;
  }

  newCard(): Card {
    const name = `card ${this.cards.size}`;
    const card = { ...(this.#hasIds && { id: name }), name, votes: 0, note: "", done: false };
    this.cards.set(name, { ...card, list: "todo" });
    return card;
  }

  act(tab: Tab, by: string): void {
    const random = this.#random;
    const style = random.pick<Style>(["object", "function", "function over old state"]);
    const seen = random.pick(cardsOf(tab.board()));
    const meant = this.cards.get(seen.name) as Card & { list: string };
    const list = random.pick(LISTS.filter((list) => list !== listOf(tab.board(), seen.name)));
    const action = random.below(6);
    if (action === 0) tab.set(add(this.newCard()), style);
    else if (action === 1) {
      this.removed.add(seen.name);
      tab.set(remove(seen.name), style);
    } else if (action === 2 && (this.#hasIds || !seen.note)) {
      meant.note = by;
      tab.set(
        edit(seen.name, (card) => (card.note = by)),
        style,
      );
    } else if (action === 3) {
      meant.votes++;
      tab.set(edit(seen.name, (card) => card.votes++));
    } else if (action === 4 && !seen.done) {
      meant.done = true;
      tab.set(
        edit(seen.name, (card) => (card.done = !card.done)),
        style,
      );
    } else if (action === 5 && listOf(tab.board(), seen.name) === "todo") {
      meant.list = list;
      tab.set(move(seen.name, list), style);
    }
  }
}

for (const hasIds of [true, false]) {
  test(`two tabs that edit cards ${hasIds ? "with" : "without"} ids get what both users meant`, async () => {
    for (const [seed, random] of seeds(300)) {
      const intent = new Intent(random, hasIds);
      const start = Array.from({ length: 4 }, () => intent.newCard());
      const play = (by: string) => (tab: Tab) => [1, 2, 3].forEach(() => void intent.act(tab, by));
      let removedFirst = new Set<string>();
      const { board, told } = await race(start, play("first"), (tab) => {
        removedFirst = new Set(intent.removed);
        play("second")(tab);
      });
      // The second tab's edit may bring back a card that the first removed.
      const isSettled = ({ name }: Card) => !removedFirst.has(name);
      const sorted = (cards: Card[]) => cards.filter(isSettled).toSorted((a, b) => a.name.localeCompare(b.name));
      const found = LISTS.flatMap((list) => board[list].map((card) => ({ ...card, list })));
      const meant = [...intent.cards.values()].filter(({ name }) => !intent.removed.has(name));
      assert.deepEqual(sorted(found), sorted(meant), `seed ${seed}`);
      assert.equal(new Set(found.map(({ name }) => name)).size, found.length, `seed ${seed}`);
      assert.ok(!told || removedFirst.size, `seed ${seed}`);
    }
  });
}

const [tea, pot] = [
  { id: 1, name: "tea", votes: 0 },
  { id: 2, name: "pot", votes: 0 },
];
const addCounted = (name: string) => (board: Board) => board.todo.push({ id: board.todo.length + 1, name, votes: 0 });

test("an edit of a new card whose id the other tab took is left out, and the view is told", async () => {
  const { board, told } = await race(
    [],
    (tab) => tab.set(addCounted("tea")),
    (tab) => {
      tab.set(addCounted("pot"));
      tab.set(({ todo }) => todo.map((card) => card.id === 1 && card.votes++));
    },
  );
  assert.deepEqual([board.todo, told], [[tea, pot], true]);
});

test("a new card whose fixed id the other tab took does not replace that tab's card", async () => {
  const { board, told } = await race(
    [],
    (tab) => tab.set(add(tea)),
    (tab) => tab.set(add({ ...pot, id: 1 }), "object"),
  );
  assert.deepEqual([board.todo, told], [[tea], true]);
});

test("a new card keeps the id that its function drew at random", async () => {
  let drawn = 1;
  const { board } = await race(
    [],
    (tab) => tab.set(add(tea)),
    (tab) => tab.set(({ todo }) => todo.push({ ...pot, id: ++drawn })),
  );
  assert.deepEqual(board.todo, [tea, pot]);
});

test("a function that would now hit another card keeps to its first", async () => {
  const { board, told } = await race(
    [tea, pot],
    (tab) => tab.set(move("tea", "doing")),
    (tab) => tab.set(({ todo, shipped }) => shipped.push(...todo.splice(0, 1))),
  );
  assert.deepEqual([board, told], [{ todo: [pot], doing: [], shipped: [tea] }, false]);
});

test("a card without an id that one tab moves and the other renames is not lost", async () => {
  const card = { name: "tea", votes: 0 };
  const rename = edit("tea", (card) => (card.name = "green tea"));
  const { board, told } = await race(
    [card],
    (tab) => tab.set(move("tea", "doing")),
    (tab) => tab.set(rename),
  );
  assert.deepEqual([board.doing, told], [[card], true]);
});

test("a list that the view changed in place is saved once it is set", async () => {
  const { board } = await race(
    [tea],
    (tab) => tab.board().todo.push(pot) && tab.set(() => {}, "object"),
    () => {},
  );
  assert.deepEqual(board.todo, [tea, pot]);
});
