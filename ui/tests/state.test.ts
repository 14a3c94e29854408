import assert from "node:assert/strict";
import { beforeEach, mock, test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { ToolError } from "../client/results.ts";
import { type StateStatus, type Stored, SyncedState } from "../client/state.ts";
import type { Fields } from "../client/tools.ts";
import { seeds } from "./random.ts";
import { fakeTime, pass } from "./time.ts";

type Fate = "delivered" | "request lost" | "reply lost" | "late" | "refused";

/** A versioned value behind a network whose faults the test chooses. */
class Server {
  stored: Stored = { state: { shared: [] }, version: 0 };
  writes = 0;
  keepsHistory = true;
  /** Requests that the view has given up on, and that have yet to arrive. */
  late: (() => unknown)[] = [];
  fate: () => Fate = () => "delivered";

  open() {
    const view = { status: {} as StateStatus, state: new SyncedState((status) => Object.assign(view, { status })) };
    view.state.attach({
      read: () => this.#send(() => this.stored),
      write: (sent) => this.#send(() => this.write(sent)),
    });
    return view;
  }

  write({ state, version, history, saveId }: Stored & { saveId: string }): Stored {
    this.writes++;
    if (version !== this.stored.version) throw new ToolError({ content: [], structuredContent: this.stored });
    const { since, saves } = history ?? { since: version, saves: {} };
    const others = Object.entries(saves).filter(([id]) => id.split(".")[0] !== saveId.split(".")[0]);
    this.stored = { state, version: version + 1 };
    if (this.keepsHistory)
      this.stored.history = { since, saves: Object.fromEntries([...others, [saveId, version + 1]]) };
    return this.stored;
  }

  deliverLate(): void {
    try {
      this.late.shift()?.();
    } catch {
      // Nobody is waiting for its conflict.
    }
  }

  async #send(request: () => Stored): Promise<Stored> {
    const fate = this.fate();
    await settle();
    if (fate === "late") this.late.push(request);
    if (fate === "request lost" || fate === "late") throw new Error(fate);
    if (fate === "refused") throw new ToolError({ content: [], _meta: { "lamplit/errorCode": "invalid_value" } });
    const reply = request();
    await settle();
    if (fate === "reply lost") throw new Error(fate);
    return reply;
  }
}

beforeEach(fakeTime);

test("opening writes nothing, and a burst of edits writes once", async () => {
  const server = new Server();
  const { state } = server.open();
  await pass(1000);
  for (let count = 0; count < 20; count++) {
    state.set({ count });
    await pass(100);
  }
  assert.equal(server.writes, 0);
  await pass(1000);
  assert.deepEqual([server.writes, server.stored.state.count], [1, 19]);
});

test("an edit that is undone after its reply was lost stays undone", async () => {
  const server = new Server();
  const { state } = server.open();
  await state.flush();
  server.fate = () => "reply lost";
  state.set({ shared: ["a"] });
  assert.equal(await state.flush(), false);
  server.fate = () => "delivered";
  state.set({ shared: [] });
  assert.equal(await state.flush(), true);
  assert.deepEqual(server.stored.state, { shared: [] });
});

test("retries stop in the end, and the next edit starts them again", async () => {
  const server = new Server();
  const view = server.open();
  await view.state.flush();
  const attempts = mock.fn((): Fate => "request lost");
  server.fate = attempts;
  view.state.set({ a: 1 });
  for (let minute = 0; minute < 30; minute++) await pass(60_000);
  assert.deepEqual([attempts.mock.callCount(), view.status.saving, view.status.stateError], [9, true, "request lost"]);
  server.fate = () => "delivered";
  view.state.set({ b: 2 });
  await pass(1000);
  assert.deepEqual(view.status, {
    state: { shared: [], a: 1, b: 2 },
    restored: true,
    saving: false,
    stateError: undefined,
  });
});

test("views that share a state over a faulty network lose no edit and end up equal", async () => {
  for (const [seed, random] of seeds(300)) {
    const server = new Server();
    const views = [server.open(), server.open(), server.open()];
    await Promise.all(views.map(({ state }) => state.flush()));
    server.fate = () => random.pick(["delivered", "delivered", "request lost", "reply lost"]);
    const own: Record<string, number> = {};
    const added: string[] = [];
    for (let step = 0; step < 40; step++) {
      const view = random.pick(views);
      const field = `field ${views.indexOf(view)}`;
      const action = random.below(5);
      if (action === 0) {
        own[field] = random.below(3);
        view.state.set({ [field]: own[field] });
      } else if (action === 1) {
        added.push(`item ${step}`);
        view.state.set({ shared: [...(view.status.state.shared as string[]), `item ${step}`] });
      } else if (action === 2) view.state.flush();
      else if (action === 3) view.state.reload();
      await settle();
    }
    server.fate = () => "delivered";
    for (const { state } of views) assert.ok(await state.flush(), `seed ${seed}`);
    const { shared, ...fields } = server.stored.state;
    assert.deepEqual([fields, (shared as string[]).toSorted()], [own, added.toSorted()], `seed ${seed}`);
    for (const view of views) {
      await view.state.reload();
      assert.deepEqual(view.status.state, server.stored.state, `seed ${seed}`);
    }
  }
});

const increment = (state: Fields) => ({ clicks: Number(state.clicks ?? 0) + 1 });

test("an edit made before the first read builds on what is stored", async () => {
  const server = new Server();
  server.stored = { state: { clicks: 41, shared: ["a"] }, version: 1 };
  const { state } = server.open();
  state.set(increment);
  state.set(({ shared = [] }) => ({ shared: [...(shared as string[]), "b"] }));
  await state.flush();
  assert.deepEqual(server.stored.state, { clicks: 42, shared: ["a", "b"] });
});

test("counts inside objects and lists add up, and a flag that two views turn on stays on", async () => {
  const server = new Server();
  server.stored = { state: { on: false, votes: {}, cart: [{ id: "tea", count: 1 }], size: 1 }, version: 1 };
  const views = [server.open(), server.open()];
  await Promise.all(views.map(({ state }) => state.flush()));
  for (const [at, { state }] of views.entries()) {
    state.set({ size: 10 + at });
    state.set(({ on, votes, cart }) => ({
      on: !on,
      votes: increment(votes as Fields),
      cart: (cart as { count: number }[]).map((item) => ({ ...item, count: item.count + 1 })),
    }));
  }
  for (const { state } of views) await state.flush();
  assert.deepEqual(server.stored.state, { on: true, votes: { clicks: 2 }, cart: [{ id: "tea", count: 3 }], size: 11 });
});

type Todo = { id?: number; name: string; count?: number };
const add = (name: string) => (todos: Todo[]) => [...todos, { id: todos.length + 1, name }];
const raise = (by: number) => (todos: Todo[]) => todos.map((todo) => ({ ...todo, count: Number(todo.count) + by }));
const [tea, pot] = [
  { name: "tea", count: 1 },
  { name: "pot", count: 5 },
];
const removeAt = (place: number) => (list: unknown[]) => list.filter((_, at) => at !== place);
const toggleA = (list: string[]) => (list.includes("a") ? list.filter((item) => item !== "a") : [...list, "a"]);
const file = (name: string) => (byId: Fields) => ({ ...byId, [Object.keys(byId).length]: name });
const keepThree = (item: unknown) => (list: unknown[]) => [...list, item].slice(-3);
const addSorted = (item: string) => (list: string[]) => [...list, item].toSorted();
const addToTop = (item: string) => (list: string[]) => addSorted(item)(list).slice(0, 3);
const card = (id: unknown, ...holds: unknown[]) => ({ id, holds });
const LINKED = { cards: { a: tea }, todo: ["a"], done: [] };
const RELINKED = { ...LINKED, todo: [], done: ["a"] };
const UNLINKED = { cards: {}, todo: [], done: [] };
const LIST_EDITS: Record<string, [base: unknown, first: unknown, second: unknown, stored: unknown]> = {
  "two views that give their new items the same key keep both": [{}, file("a"), file("b"), { 0: "a", 1: "b" }],
  "an item that two views untick stays unticked": [["a", "b"], toggleA, toggleA, ["b"]],
  "an item that is removed by its place stays removed": [["a", "b", "c"], removeAt(0), removeAt(2), ["b"]],
  "an item that another view removed is not brought back by a count": [[tea, pot], [pot], raise(1), raise(1)([pot])],
  "an edit of an item that another view removed does not land on the next": [
    [tea, pot],
    [pot],
    (todos: Todo[]) => todos.with(0, { name: "green tea" }),
    [pot],
  ],
  "two views that give their new items the same id keep both": [[], add("a"), add("b"), add("b")(add("a")([]))],
  "an item without an id that two views count is not doubled": [[tea], raise(2), raise(4), raise(6)([tea])],
  "a count does not land on the item that another view moved to its place": [
    [tea, pot],
    [pot, tea],
    [{ ...tea, count: 2 }, pot],
    [pot, { ...tea, count: 2 }],
  ],
  "an item without an id stays removed though another view counted it": [[tea, pot], raise(1), [pot], raise(1)([pot])],
  "a removal by place does not hit an item that only looks alike": [
    [tea],
    [{ ...pot, count: 1 }],
    removeAt(0),
    [{ ...pot, count: 1 }],
  ],
  "two views that add to a column without an id do not double it": [
    [{ name: "todo", cards: [] }],
    [{ name: "todo", cards: ["a"] }],
    [{ name: "todo", cards: ["b"] }],
    [{ name: "todo", cards: ["a", "b"] }],
  ],
  "a text that two views move ends in one list": [
    { a: ["x"], b: [], c: [] },
    { a: [], b: ["x"], c: [] },
    { a: [], b: [], c: ["x"] },
    { a: [], b: [], c: ["x"] },
  ],
  "an id that this view moves goes with the card that the other deleted": [LINKED, UNLINKED, RELINKED, UNLINKED],
  "an id that the other view moved goes with the card that this one deletes": [LINKED, RELINKED, UNLINKED, UNLINKED],
  "a list that is sorted and then capped keeps its cap": [
    ["a", "x", "y"],
    addToTop("c"),
    addToTop("b"),
    ["a", "b", "c"],
  ],
  "a name that the other view took to another card stays there when this view moves the first": [
    { todo: [card("a", "bob"), card("b")], done: [] },
    { todo: [card("a"), card("b", "bob")], done: [] },
    { todo: [card("b")], done: [card("a", "bob")] },
    { todo: [card("b", "bob")], done: [card("a")] },
  ],
  "a subtask that the other view took out of a card outlives the card": [
    [card("a", card("s")), card("b")],
    [card("a"), card("b", card("s"))],
    [card("b")],
    [card("b", card("s"))],
  ],
  "a card that the other view took out of a named list outlives the list": [
    { todo: [card("a"), card("b")], done: [] },
    { todo: [card("b")], done: [card("a")] },
    { done: [] },
    { done: [card("a")] },
  ],
  "a subtask that this view puts in a card goes where the other moved the card": [
    { todo: [card("a"), card("b", card("s"))], done: [] },
    { todo: [card("b", card("s"))], done: [card("a")] },
    { todo: [card("a", card("s")), card("b")], done: [] },
    { todo: [card("b")], done: [card("a", card("s"))] },
  ],
  "a subtask that the other view put in a card goes where this one moves the card": [
    { todo: [card("a"), card("b", card("s"))], doing: [], done: [] },
    { todo: [card("b")], doing: [card("a", card("s"))], done: [] },
    { todo: [card("b", card("s"))], doing: [], done: [card("a")] },
    { todo: [card("b")], doing: [], done: [card("a", card("s"))] },
  ],
  "a card that is moved to a column that is gone stays where it was": [
    [card("todo", tea), card("done")],
    [card("todo", tea)],
    (columns: Fields[]) => columns.map(({ id }) => (id === "done" ? card(id, tea) : card(id))),
    [card("todo", tea)],
  ],
  "an item that is put first stays first when another view has edited the list": [
    [tea],
    raise(1),
    [pot, tea],
    [pot, ...raise(1)([tea])],
  ],
  "a number that another view added is not replaced": [[1, 2], [9], [2, 3], [9, 3]],
  "a full list keeps its cap": [["a", "b", "c"], keepThree("x"), keepThree("y"), ["c", "x", "y"]],
  "a list that two views fill keeps its cap": [["a", "b"], keepThree("x"), keepThree("y"), ["b", "x", "y"]],
  "a capped list of numbers is not merged by position": [[1, 1, 3], keepThree(5), keepThree(4), [3, 5, 4]],
  "a function that ignores its list is not taken for a cap": [["a"], ["x", "a"], () => ["a", "y"], ["x", "a", "y"]],
  "items that two views put first both come first": [["a"], ["x", "a"], ["y", "a"], ["y", "x", "a"]],
  "a list that a function sorts stays sorted": [["b"], addSorted("x"), addSorted("c"), ["b", "c", "x"]],
};

for (const [name, [base, first, second, stored]] of Object.entries(LIST_EDITS)) {
  test(name, async () => {
    const server = new Server();
    server.stored = { state: { list: base }, version: 1 };
    const views = [server.open().state, server.open().state];
    await Promise.all(views.map((state) => state.flush()));
    for (const [at, edit] of [first, second].entries()) {
      views[at]?.set(typeof edit === "function" ? ({ list }) => ({ list: edit(list) }) : { list: edit });
      await views[at]?.flush();
    }
    assert.deepEqual(server.stored.state.list, stored);
  });
}

test("a list that is set before the first read replaces the stored one", async () => {
  const server = new Server();
  server.stored = { state: { months: ["May", "June"] }, version: 1 };
  const { state } = server.open();
  state.set({ months: ["July", "August"] });
  await state.flush();
  assert.deepEqual(server.stored.state.months, ["July", "August"]);
});

test("a view is told of an edit to a field that a deploy has taken from the server's model", async () => {
  let stored: Stored = { state: { rows: [{ id: 1, note: "" }] }, version: 1, shape: "new" };
  let status = {} as StateStatus;
  const state = new SyncedState((changed) => (status = changed));
  state.attach({
    read: async () => stored,
    write: async ({ shape }) => {
      if (shape !== stored.shape) throw new ToolError({ content: [], structuredContent: stored });
      return { ...stored, version: 2 };
    },
  });
  await state.flush();
  stored = { state: { rows: [{ id: 1 }] }, version: 1, shape: "old" };
  state.set({ rows: [{ id: 1, note: "call back" }] });
  assert.equal(await state.flush(), false);
  assert.match(status.stateError ?? "", /may not have been saved/);
});

const [egg, jam] = [{ text: "egg" }, { text: "jam" }];
const upgraded = (item: Fields) => ({ kind: "food", ...item, id: item.text === "jam" ? 1 : 2 });
const ITEM_EDITS = { edited: [{ text: "brown egg" }, jam], removed: [jam], kept: [egg, jam, { text: "milk" }] };

for (const [what, items] of Object.entries(ITEM_EDITS)) {
  test(`an item that is ${what} stays so when a deploy has given items more fields`, async () => {
    const server = new Server();
    server.stored = { state: { items: [egg, jam] }, version: 1 };
    const { state } = server.open();
    await state.flush();
    state.set({ items });
    server.stored = { state: { items: [egg, jam].map(upgraded) }, version: 1, shape: "new" };
    assert.ok(await state.reload());
    assert.deepEqual((server.stored.state.items as Fields[]).map(upgraded), items.map(upgraded));
  });

  test(`an item that is ${what} during its save stays so when the server's model has changed it`, async () => {
    const server = new Server();
    const view = server.open();
    await view.state.flush();
    const write = server.write.bind(server);
    mock.method(server, "write").mock.mockImplementationOnce((sent) => {
      view.state.set({ items });
      return write({ ...sent, state: { items: [{ text: "Egg" }, { text: "Jam" }] } });
    });
    view.state.set({ items: [egg, jam] });
    await view.state.flush();
    assert.ok(await view.state.flush());
    assert.deepEqual(server.stored.state.items, items);
  });
}

test("views that count together over a faulty network count each click once", async () => {
  for (const [seed, random] of seeds(200)) {
    const server = new Server();
    const views = [server.open(), server.open(), server.open()];
    server.fate = () => random.pick(["delivered", "delivered", "delivered", "request lost", "reply lost", "late"]);
    let clicks = 0;
    for (let step = 0; step < 40; step++) {
      const { state } = random.pick(views);
      const action = random.below(5);
      if (action < 2) {
        clicks++;
        state.set(increment);
      } else if (action === 2) state.flush();
      else if (action === 3) state.reload();
      else server.deliverLate();
      await settle();
    }
    server.fate = () => "delivered";
    for (const { state } of views) assert.ok(await state.flush(), `seed ${seed}`);
    assert.equal(server.stored.state.clicks, clicks, `seed ${seed}`);
  }
});

for (const fate of ["reply lost", "request lost"] as const) {
  test(`a view with its ${fate} keeps what another view counted meanwhile, and its own later edits`, async () => {
    const server = new Server();
    const [unlucky, other] = [server.open().state, server.open().state];
    await Promise.all([unlucky.flush(), other.flush()]);
    server.fate = () => fate;
    unlucky.set(increment);
    unlucky.set({ size: 10 });
    await unlucky.flush();
    server.fate = () => "delivered";
    for (let click = 0; click < 50; click++) other.set(increment);
    other.set({ size: 11 });
    await other.flush();
    unlucky.set(increment);
    await unlucky.flush();
    assert.deepEqual(server.stored.state, { shared: [], clicks: 52, size: fate === "reply lost" ? 11 : 10 });
  });

  test(`a view with its ${fate} is told if there is no history, and counts only its later clicks`, async () => {
    const server = new Server();
    server.keepsHistory = false;
    const [unlucky, other] = [server.open(), server.open().state];
    await Promise.all([unlucky.state.flush(), other.flush()]);
    server.fate = () => fate;
    for (let click = 0; click < 10; click++) unlucky.state.set(increment);
    unlucky.state.set({ size: 10 });
    await unlucky.state.flush();
    server.fate = () => "delivered";
    await other.reload();
    other.set(increment);
    await other.flush();
    unlucky.state.set(increment);
    assert.equal(await unlucky.state.flush(), false);
    assert.deepEqual(server.stored.state, { shared: [], clicks: fate === "reply lost" ? 12 : 2, size: 10 });
    await unlucky.state.flush();
    assert.match(unlucky.status.stateError ?? "", /may not have been saved/);
    unlucky.state.set(increment);
    assert.equal(unlucky.status.stateError, undefined);
  });
}

test("a save that was refused is not in doubt, even without a history", async () => {
  const server = new Server();
  const { state } = server.open();
  await state.flush();
  server.fate = () => "refused";
  state.set(increment);
  await state.flush();
  server.fate = () => "delivered";
  server.stored = { state: { clicks: 5 }, version: 3 };
  assert.equal(await state.flush(), true);
  assert.equal(server.stored.state.clicks, 6);
});

test("a save that arrives late, after a read that did not show it, counts once", async () => {
  const server = new Server();
  const { state } = server.open();
  await state.flush();
  const fates: Fate[] = ["late", "delivered", "request lost"];
  server.fate = () => fates.shift() ?? "delivered";
  state.set(increment);
  await state.flush();
  state.set(increment);
  await state.reload();
  server.deliverLate();
  assert.equal(await state.flush(), true);
  assert.equal(server.stored.state.clicks, 2);
});

test("a save that is delivered twice counts once", async () => {
  const server = new Server();
  const state = new SyncedState(() => {});
  state.attach({
    read: async () => server.stored,
    write: async (sent) => server.write(sent) && server.write(sent),
  });
  state.set(increment);
  assert.equal(await state.flush(), true);
  assert.equal(server.stored.state.clicks, 1);
});
