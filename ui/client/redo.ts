import { copy, same, sharing } from "./json.ts";
import { Merge, merge } from "./merge.ts";
import type { Fields } from "./tools.ts";

/** The fields to change, given the state. */
export type Edit = (state: Fields) => Fields;

/** An edit that waits to be saved, with the state that it saw and the one that it left. */
export interface Step {
  edit: Fields | Edit;
  before: Fields;
  after: Fields;
}

/** Returns the state that a step leaves when it is made on a newer one. */
export type Redo = (step: Step, newer: Fields) => Fields;

/** An edit gets a copy, which it may change. The result passes through JSON, as it will on its way to the store. */
export function applyEdit(state: Fields, edit: Fields | Edit): Fields {
  const changes = typeof edit === "function" ? edit(copy(state)) : edit;
  return sharing(copy({ ...state, ...changes }), state) as Fields;
}

/** The step saw an empty state, so what it changed there says nothing. */
export const redoOnFirstRead: Redo = ({ edit, after }, stored) =>
  callAgain(edit, stored) ?? merge(undefined, typeof edit === "function" ? after : applyEdit(stored, edit), stored);

/** An edited field is kept whole. A merge would take an item that the model has tidied for another one, and keep both. */
export const redoOnOwnSave: Redo = ({ before, after }, saved) => {
  const edited = Object.keys({ ...before, ...after }).filter((key) => !same(after[key], before[key]));
  return applyEdit(saved, Object.fromEntries(edited.map((key) => [key, after[key]])));
};

/** For one run of steps on a state that was saved elsewhere. `onLoss` hears of a step that is not made in full. */
export function redoOnOthersSave(onLoss: () => void): Redo {
  const taken = new Set<string>();
  return ({ edit, before, after }, newer) => {
    if (same(before, newer)) return after;
    const again = callAgain(edit, newer) ?? after;
    const { result, isRenumbered, isLeftOut, missedItem } = new Merge([before, after, newer, again], taken);
    if (isLeftOut || missedItem) onLoss();
    return isLeftOut ? newer : isRenumbered ? again : (result as Fields);
  };
}

function callAgain(edit: Fields | Edit, state: Fields): Fields | undefined {
  try {
    return typeof edit === "function" ? applyEdit(state, edit) : undefined;
  } catch {
    return undefined; // It may rely on something that this state lacks.
  }
}
