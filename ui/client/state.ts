import { covers, same } from "./json.ts";
import { merge, recount } from "./merge.ts";
import { codeOf, messageOf, ToolError } from "./results.ts";
import { retryDelay, wasRefused } from "./retry.ts";
import type { Fields } from "./tools.ts";

export interface Stored {
  state: Fields;
  version: number;
  /** Names the version of the server's model that gave this state. Any other answers a write with a conflict. */
  shape?: string;
  /** The last save of each frame that has saved after version `since`. A write hands it back to be extended. */
  history?: { since: number; saves: Record<string, number> };
}

export interface StateStore {
  read(): Promise<Stored>;
  /** Rejects with a ToolError that carries the current state when `version` is stale. */
  write(stored: Stored & { saveId: string }): Promise<Stored>;
}

export interface StateStatus {
  state: Fields;
  restored: boolean;
  saving: boolean;
  stateError: string | undefined;
}

/** The fields to change, given the state. */
export type Edit = (state: Fields) => Fields;

interface Save {
  id: string;
  state: Fields;
  /** How many of the waiting edits it holds. */
  edits: number;
}

const UNCERTAIN = "A recent change may not have been saved. Check it, and make it again if it is missing.";
const DEBOUNCE_MS = 300;
const MAX_CONFLICTS = 20;

/** A view's state, edited at once and brought in step with the server one request at a time. */
export class SyncedState {
  #store: StateStore | undefined;
  #onChange: (status: StateStatus) => void;
  #local: Fields = {};
  #stored: Stored | undefined;
  /** Reloads that are due. One that is asked for during a read needs a read of its own. */
  #reloads = 1;
  #frame = crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36);
  #savesSent = 0;
  /** Saves that got no answer, oldest first. All were made on the version of `#stored`, so at most one is stored. */
  #unanswered: Save[] = [];
  /** Edits that the store is not known to have, oldest first. */
  #edits: (Fields | Edit)[] = [];
  /** Outlasts the saves that follow, or the user might never see it. */
  #warning: string | undefined;
  /** The page may know fields that the server's model lacks, once another version of that has answered. */
  #sawDeploy = false;
  #failures = 0;
  #error: string | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(onChange: (status: StateStatus) => void) {
    this.#onChange = onChange;
  }

  /** Start reading and writing. Edits made before this are kept, on top of what the store holds. */
  attach(store: StateStore): void {
    this.#store = store;
    this.flush();
  }

  set(changes: Fields | Edit): void {
    this.#local = applyEdit(this.#local, changes);
    this.#edits.push(changes);
    this.#warning = undefined;
    this.#failures = 0;
    this.#flushIn(DEBOUNCE_MS);
    this.#report();
  }

  /** A flush that the view asked for, which has seen any warning so far. */
  save(): Promise<boolean> {
    this.#warning = undefined;
    return this.flush();
  }

  reload(): Promise<boolean> {
    this.#reloads++;
    return this.flush();
  }

  /** Resolves to whether every edit so far is stored. */
  flush(): Promise<boolean> {
    clearTimeout(this.#timer);
    const attempt = this.#queue.then(() => this.#attempt());
    this.#queue = attempt;
    return attempt;
  }

  get #unsaved(): boolean {
    return this.#unanswered.length > 0 || !same(this.#local, this.#stored?.state ?? {});
  }

  async #attempt(): Promise<boolean> {
    if (!this.#store) return !this.#unsaved;
    try {
      await this.#synchronise(this.#store);
      this.#failures = 0;
      this.#error = undefined;
    } catch (error) {
      this.#error = messageOf(error);
      this.#flushIn(retryDelay(++this.#failures));
    }
    this.#report();
    return (this.#error ?? this.#warning) === undefined;
  }

  async #synchronise(store: StateStore): Promise<void> {
    const reloads = this.#reloads;
    if (reloads) {
      this.#catchUp(await store.read());
      this.#reloads -= reloads;
    }
    for (let conflicts = 0; this.#stored && this.#unsaved; conflicts++) {
      if (conflicts > MAX_CONFLICTS) throw new Error("The state keeps being changed elsewhere.");
      const state = this.#local;
      const save = { id: `${this.#frame}.${++this.#savesSent}`, state, edits: this.#edits.length };
      try {
        const stored = await store.write({ ...this.#stored, state, saveId: save.id });
        this.#edits.splice(0, save.edits);
        this.#unanswered = [];
        if (this.#sawDeploy && !covers(stored.state, state)) this.#warning = UNCERTAIN;
        // A merge would take an item that the model has tidied for another one, and keep both.
        const edited = Object.entries(this.#local).filter(([key, value]) => !same(value, state[key]));
        return this.#adopt(stored, { ...merge(state, this.#local, stored.state), ...Object.fromEntries(edited) });
      } catch (error) {
        const isConflict = error instanceof ToolError && typeof error.data?.version === "number";
        if (!isConflict) {
          if (!wasRefused(codeOf(error))) this.#unanswered.push(save);
          throw error;
        }
        // A save that was delivered twice can conflict with what followed its first delivery.
        this.#catchUp(error.data as unknown as Stored, [...this.#unanswered, save]);
      }
    }
    this.#edits = [];
  }

  /** Put this view's unsaved changes on top of a state that was saved elsewhere, and may hold one of `sent`. */
  #catchUp(stored: Stored, sent = this.#unanswered): void {
    const [known, local, unanswered] = [this.#stored, this.#local, this.#unanswered];
    if (!known) {
      // Edits made before the first read saw an empty state, so only their replay is right.
      this.#adopt(stored, merge(undefined, replay(this.#edits, stored.state) ?? local, stored.state));
      return;
    }
    this.#sawDeploy ||= stored.shape !== known.shape;
    const { since, saves } = stored.history ?? { since: stored.version, saves: {} };
    const landed = sent.find(({ id }) => id in saves);
    const base = landed?.state ?? known.state;
    const steps = [base];
    const last = unanswered.at(-1);
    this.#unanswered = [];
    if (landed) {
      this.#edits.splice(0, landed.edits);
    } else if (stored.version === known.version) {
      // They may still be on their way. The same version differs only if a deploy has changed its fields.
      this.#unanswered = unanswered.map((save) => ({ ...save, state: merge(base, save.state, stored.state) }));
    } else if (last && since > known.version) {
      // The history cannot tell. Values can be set again, but a function that ran again might count twice.
      this.#warning = UNCERTAIN;
      this.#edits = this.#edits.filter((edit, at) => at >= last.edits || typeof edit !== "function");
      steps.push(...unanswered.map(({ state }) => state));
    }
    const merged = steps.reduce((state, step, at) => merge(step, steps[at + 1] ?? local, state), stored.state);
    this.#adopt(stored, recount(merged, base, local, replay(this.#edits, stored.state), stored.state));
  }

  #adopt(stored: Stored, local: Fields): void {
    this.#stored = stored;
    this.#local = local;
    // At once, or the view's next edit would start from a state that lacks what was just merged in.
    this.#report();
  }

  #flushIn(milliseconds: number | undefined): void {
    clearTimeout(this.#timer);
    if (milliseconds !== undefined) this.#timer = setTimeout(() => this.flush(), milliseconds);
  }

  #report(): void {
    const restored = this.#stored !== undefined;
    const stateError = this.#error ?? this.#warning;
    this.#onChange({ state: this.#local, restored, saving: this.#unsaved, stateError });
  }
}

function replay(edits: (Fields | Edit)[], state: Fields): Fields | undefined {
  try {
    return edits.reduce<Fields>(applyEdit, state);
  } catch {
    return undefined; // An edit may rely on something that the other state no longer has.
  }
}

/** An edit gets a copy, which it may change. The result passes through JSON, as it will on its way to the store. */
function applyEdit(state: Fields, edit: Fields | Edit): Fields {
  const changes = typeof edit === "function" ? edit(structuredClone(state)) : edit;
  return JSON.parse(JSON.stringify({ ...state, ...changes }));
}
