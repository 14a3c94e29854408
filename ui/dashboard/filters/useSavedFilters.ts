import type { ToolError } from "lamplit";
import { useEffect, useRef, useState } from "react";
import { fold } from "../selection.ts";
import { type SavedFilter, view } from "../view.ts";

type Action = "list" | "save" | "delete";
type Outcome = "done" | "taken" | "failed";
export type SavedFilters = ReturnType<typeof useSavedFilters>;

/** The user's named filters and their team's, which the server keeps for all their views. */
export function useSavedFilters() {
  const [filters, setFilters] = useState<SavedFilter[]>([]);
  const [deleted, setDeleted] = useState<SavedFilter>();
  const [failure, setFailure] = useState<{ action: Action; reason: string; retry(): void }>();
  // One at a time, or a listing that began before a change could arrive after it and undo it.
  const queue = useRef(Promise.resolve<Outcome>("done"));

  function enqueue(action: Action, work: () => Promise<unknown>): Promise<Outcome> {
    setFailure(undefined);
    queue.current = queue.current.then(work).then(
      (outcome) => (outcome === "taken" ? outcome : "done"),
      (error: Error) => {
        setFailure({ action, reason: error.message, retry: () => enqueue(action, work) });
        return "failed";
      },
    );
    return queue.current;
  }

  async function store(filter: SavedFilter, replace: boolean) {
    const { name, region, regions, shared } = filter;
    await view.call("save-dashboard-filter", { name, region, regions, shared, replace });
    // The new filter goes first, so that it is in sight however many there are.
    setFilters((all) => [filter, ...without(filter, all)]);
    setDeleted(undefined);
  }

  const reload = () =>
    enqueue("list", async () => {
      let listed: SavedFilter[] = [];
      let cursor: string | null | undefined;
      do {
        const page = await view.call("list-saved-filters", { cursor });
        listed = listed.concat(page.filters);
        setFilters(listed);
        cursor = page.next_cursor;
      } while (cursor);
    });

  /** The server says whether the name is taken, since another dashboard may have just used it. */
  const save = (filter: SavedFilter, replace: boolean) =>
    enqueue("save", () =>
      store(filter, replace).catch((error: ToolError) =>
        error.code === "name_taken" ? "taken" : Promise.reject(error),
      ),
    );

  const remove = (filter: SavedFilter) =>
    enqueue("delete", async () => {
      const { name, shared } = filter;
      const gone = await view.call("delete-saved-filter", { name, shared });
      setFilters((all) => without(filter, all));
      // It may have been replaced since it was listed.
      setDeleted({ ...(gone.filter ?? filter), shared });
    });

  const undo = () => deleted && enqueue("save", () => store(deleted, false));

  // biome-ignore lint/correctness/useExhaustiveDependencies: once for each mount
  useEffect(() => void reload(), []);
  return { filters, failure, deleted, reload, save, remove, undo, forgetDeleted: () => setDeleted(undefined) };
}

function without({ name, shared }: SavedFilter, filters: SavedFilter[]): SavedFilter[] {
  return filters.filter((filter) => !filter.shared !== !shared || fold(filter.name) !== fold(name));
}
