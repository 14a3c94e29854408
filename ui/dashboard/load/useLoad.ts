/** A load from its upload to its end. Each step is a job, which the view's state names, so a remount picks it up. */
import { isFinished, type Job } from "lamplit";
import { useJob, useView } from "lamplit/react";
import { useEffect, useRef, useState } from "react";
import { choices, chooseWork } from "../choices.ts";
import { loads, reload, showQuarter } from "../loading.ts";
import { view } from "../view.ts";
import type { Answers, Outcome } from "./types.ts";

interface Request {
  file: string;
  answers: Answers;
  ask_again?: boolean;
}

interface Step {
  action: "read" | "publish" | "undo";
  job?: string;
  /** The file's name. */
  name?: string;
  request?: Request;
  /** Answers that have not been sent yet. */
  chosen?: Answers;
}

/** A step whose job has not been submitted yet. */
interface Starting extends Step {
  uploaded?: number;
  stop: AbortController;
}

export type Load = ReturnType<typeof useLoad>;

export function useLoad(allowed: boolean) {
  useView(view);
  const stored = choices().load;
  const saved: Step | undefined = allowed && stored ? JSON.parse(stored) : undefined;
  const [starting, setStarting] = useState<Starting>();
  const [failure, setFailure] = useState<string>();
  const [closed, setClosed] = useState<string>();
  const step = starting ?? (saved?.job === closed ? undefined : saved);
  const followed = useJob(view, step?.job);
  const { job } = followed;
  const running = Boolean(step) && !followed.expired && !(job && isFinished(job));
  const changing = running && step?.action !== "read";
  const underWay = useRef<AbortController>(undefined);
  const startedHere = useRef<string>(undefined);

  async function start(next: Step, submit: (stop: AbortController) => Promise<Job>) {
    if (underWay.current && next.action !== "read") return;
    abandon();
    const stop = new AbortController();
    underWay.current = stop;
    setStarting({ ...next, stop });
    try {
      const { id } = await submit(stop);
      if (stop.signal.aborted) return cancel(id);
      startedHere.current = id;
      store({ ...next, job: id });
      view.saveState();
    } catch (error) {
      if (stop.signal.aborted) return;
      setFailure((error as Error).message);
    }
    underWay.current = undefined;
    setStarting(undefined);
  }

  function abandon() {
    underWay.current?.abort();
    underWay.current = undefined;
    setStarting(undefined);
    setFailure(undefined);
    if (running && step?.job) {
      cancel(step.job);
      setClosed(step.job);
    }
  }

  function read(changes: Partial<Request>) {
    const request = { ...step?.request, ...changes } as Request;
    start({ action: "read", name: step?.name, request }, () => view.call("read-sales-file", request));
  }

  // The user has confirmed with the button that started this job. Another copy of the view may answer first.
  // The job names one load, so a question that a deploy has reworded, under a new key, is still about the same.
  const key = job?.questions?.[0]?.key;
  // biome-ignore lint/correctness/useExhaustiveDependencies: at each reading of the job, until an answer gets through
  useEffect(() => {
    if (!key) return;
    const answer = () => view.jobs.answer(job.id, key, { confirmed: true });
    let retry: ReturnType<typeof setTimeout> | undefined;
    answer().catch(() => {
      retry = setTimeout(followed.retry, 2000);
    });
    return () => clearTimeout(retry);
  }, [job]);

  const outcome = step?.action !== "read" && job?.status === "succeeded" ? (job.result as Outcome) : undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: once, when the figures have changed
  useEffect(() => {
    if (!outcome?.version) return;
    loads.ownVersion = outcome.version;
    if (outcome.quarter && job?.id === startedHere.current) showQuarter(outcome.quarter);
    else if (outcome.version > (view.snapshot.result?.version ?? 0)) reload();
  }, [outcome?.version]);

  return {
    step,
    followed,
    running,
    changing,
    outcome,
    failure,
    uploaded: starting?.uploaded,
    read,

    take(file: File) {
      if (changing) return;
      const next: Step = { action: "read", name: file.name };
      start(next, async (stop) => {
        const onProgress = (uploaded: number) => stop.signal.aborted || setStarting({ ...next, stop, uploaded });
        next.request = { file: await view.upload(file, { signal: stop.signal, onProgress }), answers: {} };
        return view.call("read-sales-file", next.request);
      });
    },

    choose(key: string, answer: string) {
      if (step) store({ ...step, chosen: { ...step.chosen, [key]: answer } });
    },

    publish() {
      const { job: reading_id = "", name, request } = step ?? {};
      start({ action: "publish", name, request }, () => view.call("publish-revenue", { reading_id }));
    },

    undo(load_id: string) {
      start({ action: "undo" }, () => view.call("undo-revenue-load", { load_id }));
    },

    async close() {
      abandon();
      const id = saved?.job;
      if (!id) return;
      setClosed(id);
      // Another copy of the view may have gone on to a later step, which must stay.
      await view.reloadState();
      view.setState(({ load }) => (load?.includes(id) ? { load: null } : {}));
    },
  };
}

function store(step: Step): void {
  chooseWork({ load: JSON.stringify(step) });
}

/** A reading changes nothing, so it does no harm if this fails. */
function cancel(job: string): void {
  view.jobs.cancel(job).catch(() => {});
}
