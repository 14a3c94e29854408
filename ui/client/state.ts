import { copy, covers, same } from "./json.ts";
import {
  applyEdit,
  type Edit,
  type Redo,
  redoOnFirstRead,
  redoOnOthersSave,
  redoOnOwnSave,
  type Step,
} from "./redo.ts";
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

interface Save {
  id: string;
  /** How many of the waiting steps it holds. */
  steps: number;
}

const UNCERTAIN = "A recent change may not have been saved. Check it, and make it again if it is missing.";
const DEBOUNCE_MS = 300;
const MAX_CONFLICTS = 20;

/** A view's state, edited at once and brought in step with the server one request at a time. */
export class SyncedState {
  #store: StateStore | undefined;
  #onChange: (status: StateStatus) => void;
  #local: Fields = {};
  /** The view's copy of `#local`. An edit made in place would otherwise change the state that it is compared with. */
  #shown: Fields = {};
  #stored: Stored | undefined;
  /** Reloads that are due. One that is asked for during a read needs a read of its own. */
  #reloads = 1;
  #frame = crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36);
  #savesSent = 0;
  /** Saves that got no answer, oldest first. All were made on the version of `#stored`, so at most one is stored. */
  #unanswered: Save[] = [];
  /** Edits that the store is not known to have, oldest first. */
  #steps: Step[] = [];
  /** The last step, while no save holds it and it only sets values. Edits like it join it, so a drag is one step. */
  #open: Step | undefined;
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

  set(edit: Fields | Edit): void {
    const step = { edit, before: this.#local, after: applyEdit(this.#local, edit) };
    // A removal and an addition in one step would look like an edit of the item.
    const canJoin = typeof edit !== "function" && covers(step.before, step.after) && covers(step.after, step.before);
    if (this.#open && canJoin) {
      Object.assign(this.#open, { edit: { ...this.#open.edit, ...edit }, after: step.after });
    } else {
      this.#steps.push(step);
      this.#open = canJoin ? step : undefined;
    }
    this.#local = step.after;
    this.#shown = copy(step.after);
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
      const save = { id: `${this.#frame}.${++this.#savesSent}`, steps: this.#steps.length };
      this.#open = undefined;
      try {
        const stored = await store.write({ ...this.#stored, state, saveId: save.id });
        this.#steps.splice(0, save.steps);
        this.#unanswered = [];
        if (this.#sawDeploy && !covers(stored.state, state)) this.#warning = UNCERTAIN;
        return this.#adopt(stored, redoOnOwnSave);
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
    this.#steps = [];
    this.#open = undefined;
  }

  /** Put this view's unsaved changes on top of a state that was saved elsewhere, and may hold one of `sent`. */
  #catchUp(stored: Stored, sent = this.#unanswered): void {
    const known = this.#stored;
    if (!known) {
      this.#adopt(stored, redoOnFirstRead);
      return;
    }
    this.#sawDeploy ||= stored.shape !== known.shape;
    const { since, saves } = stored.history ?? { since: stored.version, saves: {} };
    const landed = sent.find(({ id }) => id in saves);
    const last = this.#unanswered.at(-1);
    // While the version is the same, they may still be on their way.
    if (stored.version !== known.version) this.#unanswered = [];
    if (landed) {
      this.#steps.splice(0, landed.steps);
    } else if (last && stored.version !== known.version && since > known.version) {
      // The history cannot tell. Values can be set again, but a function that ran again might count twice.
      this.#warning = UNCERTAIN;
      this.#steps = this.#steps.filter(({ edit }, at) => at >= last.steps || typeof edit !== "function");
    }
    this.#adopt(
      stored,
      redoOnOthersSave(() => (this.#warning = UNCERTAIN)),
    );
  }

  /** Take on the store's state, and make the waiting steps again on top of it. */
  #adopt(stored: Stored, redo: Redo): void {
    let state = stored.state;
    for (const step of this.#steps) {
      Object.assign(step, { before: state, after: redo(step, state) });
      state = step.after;
    }
    if (!same(state, this.#local)) this.#shown = copy(state);
    this.#stored = stored;
    this.#local = state;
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
    this.#onChange({ state: this.#shown, restored, saving: this.#unsaved, stateError });
  }
}
