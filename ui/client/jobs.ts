import { isObject } from "./json.ts";
import { codeOf, messageOf } from "./results.ts";
import { isFinal, retryDelay } from "./retry.ts";
import type { Call, Fields } from "./tools.ts";

export interface Job {
  id: string;
  status: "queued" | "processing" | "input_required" | "succeeded" | "failed" | "cancelled";
  tool?: string;
  created_at?: string;
  expires_at?: string | null;
  retry_after_seconds?: number | null;
  estimated_seconds?: number | null;
  progress?: number | null;
  message?: string | null;
  result?: unknown;
  url?: string | null;
  questions?: { key: string; message: string; schema: Fields }[] | null;
  error?: string | null;
}

export interface Following {
  /** Called with every reading of the job. */
  onUpdate?: (job: Job) => void;
  /** Called when a reading fails. Following goes on, unless the job has expired or is forbidden. */
  onError?: (message: string, code: string | undefined) => void;
  /** Stops following. The job itself goes on. */
  signal?: AbortSignal;
}

export function isJob(value: unknown): value is Job {
  return isObject(value) && ["id", "tool", "status", "created_at"].every((field) => typeof value[field] === "string");
}

export function isFinished(job: Pick<Job, "status">): boolean {
  return job.status === "succeeded" || job.status === "failed" || job.status === "cancelled";
}

/** A person is watching, so poll more often than the server advises a model to. */
const MAX_POLL_SECONDS = 3;
/** A question can wait all day, and an answer given in this view is noticed at once. */
const QUESTION_POLL_SECONDS = 30;
/** Many jobs end at once, so the first pauses are short. Each is twice the last. */
const FIRST_POLL_SECONDS = 0.25;

function pollSeconds({ status, retry_after_seconds }: Job, looks: number): number {
  if (status === "input_required") return QUESTION_POLL_SECONDS;
  return Math.min(retry_after_seconds || 1, MAX_POLL_SECONDS, FIRST_POLL_SECONDS * 2 ** looks);
}

/** The kit's job tools, as a view uses them. */
export class Jobs {
  #call: Call;
  #noun: string;
  /** Wakes `follow` after an answer or a cancellation, so that it polls at once. */
  #changes = new EventTarget();
  #changesMade = 0;

  constructor(call: Call, noun: string) {
    this.#call = call;
    this.#noun = noun;
  }

  /** The job as it is now, with a fresh download link. */
  get(id: string): Promise<Job> {
    return this.#call(`get_${this.#noun}`, { id }) as Promise<Job>;
  }

  cancel(id: string): Promise<Job> {
    return this.#change("cancel", id, {});
  }

  /** Answer one of the job's questions, or decline it with null. */
  answer(id: string, key: string, answer: Fields | null): Promise<Job> {
    return this.#change("answer", id, { key, answer });
  }

  /** Resolves to the finished job. Rejects when aborted, after a final error, or after two minutes of failures. */
  async follow(id: string, { onUpdate, onError, signal }: Following = {}): Promise<Job> {
    for (let failures = 0, looks = 0; ; ) {
      const changesMade = this.#changesMade;
      const reading = await this.get(id).catch((error) =>
        error instanceof Error ? error : new Error(messageOf(error)),
      );
      signal?.throwIfAborted();
      // An answer that overtook this reading had no pause to wake, and the reading may still show its question.
      if (changesMade !== this.#changesMade) continue;
      if (reading instanceof Error) {
        const delay = retryDelay(++failures);
        const code = codeOf(reading);
        onError?.(reading.message, code);
        if (delay === undefined || isFinal(code)) throw reading;
        await this.#pause(id, delay, signal);
      } else {
        failures = 0;
        onUpdate?.(reading);
        if (isFinished(reading)) return reading;
        await this.#pause(id, pollSeconds(reading, looks) * 1000, signal);
        looks = reading.status === "input_required" ? 0 : looks + 1;
      }
    }
  }

  async #change(verb: string, id: string, input: Fields): Promise<Job> {
    const job = await this.#call(`${verb}_${this.#noun}`, { id, ...input });
    this.#changesMade++;
    this.#changes.dispatchEvent(new Event(id));
    return job as Job;
  }

  async #pause(id: string, milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    const over = new AbortController();
    await new Promise((resume) => {
      setTimeout(resume, milliseconds);
      this.#changes.addEventListener(id, resume, over);
      signal?.addEventListener("abort", resume, over);
    });
    over.abort();
    signal?.throwIfAborted();
  }
}
