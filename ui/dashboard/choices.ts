/**
 * The quarter, regions, order, export and load that this copy of the view shows.
 *
 * It starts from the call, overridden by what was stored. From then on it follows its own user alone, and stores only
 * what they have just chosen, so two copies never undo each other.
 */
import type { State } from "lamplit";
import { call } from "./call.ts";
import { view } from "./view.ts";

type Stored = Partial<State<"get-revenue">>;

export interface Order {
  by: string;
  descending: boolean;
}

type Work = Pick<Stored, "export_id" | "load">;

interface Choices extends Work {
  quarter?: string;
  /** Empty for all. */
  regions?: string[];
  order?: Order;
}

const NO_SELECTION = { quarter: null, regions: null, region: null, region_cleared: false };

let layers: { of: number; asked?: Choices; stored?: Choices; chosen: Choices } | undefined;

function currentLayers() {
  if (layers?.of !== call.number) layers = { of: call.number, chosen: {} };
  const { result, restored, state } = view.snapshot;
  if (result) layers.asked ??= { quarter: call.quarter ?? result.quarter ?? undefined, regions: regionsIn(result) };
  if (restored) layers.stored ??= { ...read(state), export_id: state.export_id, load: state.load };
  return layers;
}

export function choices() {
  const { asked, stored, chosen } = currentLayers();
  return {
    quarter: chosen.quarter ?? stored?.quarter ?? asked?.quarter,
    regions: chosen.regions ?? stored?.regions ?? asked?.regions ?? [],
    order: chosen.order ?? stored?.order ?? { by: "revenue", descending: true },
    export_id: chosen.export_id ?? stored?.export_id,
    load: chosen.load ?? stored?.load,
  };
}

export function chooseQuarter(quarter: string): void {
  currentLayers().chosen.quarter = quarter;
  storeSelection({ quarter });
}

/** For a quarter that the view had to move to. Nobody chose it, so it is not stored, and hides no unread choice. */
export function stayOn(quarter: string): void {
  const { asked, stored, chosen } = currentLayers();
  Object.assign((stored ? chosen : asked) ?? {}, { quarter });
}

export function chooseRegions(regions: string[]): void {
  currentLayers().chosen.regions = regions;
  const region = regions.length === 1 ? regions[0] : null;
  storeSelection({ regions: JSON.stringify(regions), region, region_cleared: !regions.length });
}

export function chooseOrder(order: Order): void {
  currentLayers().chosen.order = order;
  view.setState({ sort_by: `${order.by} ${order.descending ? "descending" : "ascending"}` });
}

export function chooseWork(work: Work): void {
  Object.assign(currentLayers().chosen, work);
  view.setState(work);
}

/** The regions of a result or a saved filter. */
export function regionsIn({ region, regions }: { region?: string | null; regions?: string[] }): string[] {
  return regions?.length ? regions : region ? [region] : [];
}

function read(state: Stored): Choices {
  const [by = "revenue", direction] = state.sort_by?.split(" ") ?? [];
  const order = { by, descending: direction ? direction === "descending" : state.sort_descending !== false };
  if (isOutdated(state)) return { order };
  const one = state.region ? [state.region] : state.region_cleared ? [] : undefined;
  return { order, quarter: state.quarter ?? undefined, regions: state.regions ? JSON.parse(state.regions) : one };
}

function storeSelection(changes: Stored): void {
  view.setState((state) =>
    isOutdated(state) ? { ...NO_SELECTION, ...changes, chosen_after: call.reopening } : changes,
  );
}

/** Whether the model has asked for other figures since the stored selection was made. */
function isOutdated({ chosen_after }: Stored): boolean {
  const { reopening } = call;
  return reopening !== undefined && reopening !== chosen_after && !(Number(chosen_after) > Number(reopening));
}
