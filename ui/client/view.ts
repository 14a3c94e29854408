import type { App, McpUiDisplayMode } from "@modelcontextprotocol/ext-apps";
import { Chat } from "./chat.ts";
import { applyHostLook, describeHost, type Host, SYSTEM_IS_DARK } from "./host.ts";
import { isJob, Jobs } from "./jobs.ts";
import { fingerprint } from "./json.ts";
import { tell } from "./listeners.ts";
import { followPresence } from "./presence.ts";
import type { Edit } from "./redo.ts";
import { codeOf, dataOf, jsonOf, messageOf, returnedBy, ToolError, type ToolResult, viewIdOf } from "./results.ts";
import { SettlingApp } from "./size.ts";
import { type Stored, SyncedState } from "./state.ts";
import type { Arguments, Fields, Input, Output, State, ToolName } from "./tools.ts";
import { type UploadOptions, upload } from "./upload.ts";
import { Watches, type WatchOptions } from "./watch.ts";

/** A host may hold a call while its user answers a question or connects an account. The SDK would wait a minute. */
const TIME_TO_ANSWER_MS = 30 * 60_000;

export interface ViewOptions {
  /** Pass false when the tool has no `state=`, so that none is asked for. */
  state?: boolean;
  /** The `noun` of the server's `JobConfig`. */
  jobNoun?: string;
  /** The languages that the view is written in, the fallback first. By default it follows the host's. */
  languages?: readonly string[];
  /** The display modes that the view can lay itself out for. */
  displayModes?: McpUiDisplayMode[];
}

export type Snapshot<Name extends ToolName> = {
  /** "ready" from the first result on, even if a refresh fails later. */
  status: "loading" | "ready" | "error" | "cancelled";
  id: string | undefined;
  input: Partial<Input<Name>>;
  result: Output<Name> | undefined;
  /** Why the tool call or the last refresh failed. */
  error: string | undefined;
  /** The code of that failure, if it has one. */
  errorCode: string | undefined;
  refreshing: boolean;
  /** Whether there are edits that the server does not have yet. */
  saving: boolean;
  /** Why the state could not be restored or saved, which is being retried, or that a save may have been lost. */
  stateError: string | undefined;
  host: Host;
} & ({ restored: true; state: State<Name> } | { restored: false; state: Partial<State<Name>> });

/** Nothing in a result shows that its nulls are missing, so this host is known by its name. */
const HOST_THAT_DROPS_NULLS = "chatgpt";

type Changes<Name extends ToolName> = Partial<State<Name>>;

/** One view's connection to its host and, through it, to the server. */
export class View<Name extends ToolName = ToolName> {
  /** The underlying ext-apps App, for whatever this class does not cover. */
  readonly app: App;
  readonly chat: Chat;
  readonly jobs: Jobs;
  #tool: Name;
  #options: ViewOptions;
  #connected: Promise<void>;
  #snapshot: Snapshot<Name>;
  #listeners = new Set<(snapshot: Snapshot<Name>) => void>();
  #state = this.#newState();
  /** Numbers each request for a result, so that a slow reply cannot replace a later one. */
  #latestRequest = 0;
  /** The arguments of the refresh under way, which a later one builds on. */
  #requested: Fields = {};
  /** The reply to the latest refresh. */
  #reply!: Promise<ToolResult>;
  #hostDropsData = false;
  #calls = new Set<Promise<unknown>>();
  #watches = new Watches(followPresence);

  constructor(tool: Name, options: ViewOptions = {}) {
    this.#tool = tool;
    this.#options = options;
    this.#snapshot = {
      status: "loading",
      id: undefined,
      input: {},
      result: undefined,
      error: undefined,
      errorCode: undefined,
      refreshing: false,
      state: {},
      restored: false,
      saving: false,
      stateError: undefined,
      host: describeHost({}, options.languages),
    };
    this.app = new SettlingApp({ name: tool, version: "1" }, { availableDisplayModes: options.displayModes });
    // The host may send the result the moment the handshake ends, so listen first.
    this.#listen();
    this.#connected = this.app.connect();
    this.#connected.then(
      () => this.#followHost(),
      (error) => this.#fail(`No MCP Apps host answered: ${messageOf(error)}`, "no_result"),
    );
    this.chat = new Chat(this.app, this.#connected);
    this.jobs = new Jobs((name, input) => this.#call(name, input), options.jobNoun ?? "job");
  }

  get snapshot(): Snapshot<Name> {
    return this.#snapshot;
  }

  /** Call `listener` now and after every change. Returns a function that stops it. */
  subscribe(listener: (snapshot: Snapshot<Name>) => void): () => void {
    this.#listeners.add(listener);
    listener(this.#snapshot);
    return () => this.#listeners.delete(listener);
  }

  /** Call a tool of the server for its structured result. Rejects with a ToolError when the tool fails. */
  call<Tool extends ToolName>(tool: Tool, ...[input]: Arguments<Tool>): Promise<Output<Tool>> {
    const call = this.#call(tool, input ?? {}, TIME_TO_ANSWER_MS).finally(() => {
      this.#calls.delete(call);
      this.#watches.lookAgain(); // Even a call that failed may have changed something.
    });
    this.#calls.add(call);
    return call as Promise<Output<Tool>>;
  }

  /** Send a file straight to the server's bucket. Resolves to the value for a tool's `Upload` argument. */
  upload(file: File, options?: UploadOptions): Promise<string> {
    return upload((name, input) => this.#call(name, input), file, options);
  }

  /**
   * Call a read-only tool now and for as long as someone is watching. `listener` gets the first result, and each one
   * that differs from the last. Returns a function that stops it.
   */
  watch<Tool extends ToolName>(
    tool: Tool,
    input: Input<Tool>,
    listener: (result: Output<Tool>) => void,
    options?: WatchOptions,
  ): () => void {
    const isOwn = (tool as string) === this.#tool;
    const read = async () => {
      if (isOwn && this.#isOpening) await this.#opened();
      return (await this.#call(tool, { ...(isOwn && this.#ownArguments), ...(input as Fields) })) as Fields;
    };
    return this.#watches.add(read, listener as (result: Fields) => void, options);
  }

  /**
   * Run the view's tool again under the same id, with some arguments changed. A failure shows as `error`.
   * In a job's view, a refresh that changes nothing reads the job again and does not start another.
   */
  async refresh(changes: Partial<Input<Name>> = {}): Promise<void> {
    if (this.#isOpening) await this.#opened();
    const request = ++this.#latestRequest;
    const input = { ...(this.#snapshot.refreshing ? this.#requested : this.#snapshot.input), ...changes };
    const reply = this.#resultFor(input);
    this.#reply = reply;
    this.#requested = input;
    this.#update({ refreshing: true });
    try {
      const result = await reply;
      if (request === this.#latestRequest) this.#show(result, input);
    } catch (error) {
      if (request === this.#latestRequest) this.#fail(messageOf(error), codeOf(error));
    }
    this.#watches.lookAgain();
  }

  /** Change some fields of the state, at once, and save them shortly after. A function may be called more than once. */
  setState(changes: Changes<Name> | ((state: Changes<Name>) => Changes<Name>)): void {
    this.#state.set(changes as Fields | Edit);
  }

  /** Save now. Resolves to whether every edit is stored. */
  saveState(): Promise<boolean> {
    return this.#state.save();
  }

  /** Read the state again, after a tool has changed it on the server. Unsaved edits are kept. */
  reloadState(): Promise<boolean> {
    return this.#state.reload();
  }

  /** The host's own call is under way. Another would have no id, and in a job's view would start a second job. */
  get #isOpening(): boolean {
    return this.#snapshot.status === "loading" && !this.#snapshot.id;
  }

  #opened(): Promise<void> {
    return new Promise((resume) => {
      const stop = this.subscribe(() => {
        if (this.#isOpening) return;
        stop();
        resume();
      });
    });
  }

  async #resultFor(input: Fields): Promise<ToolResult> {
    const { result: shown, input: shownInput, id, refreshing } = this.#snapshot;
    const isAskedFor = (other: unknown) => fingerprint(other) === fingerprint(input);
    if (isJob(shown) && isAskedFor(shownInput)) {
      return { content: [], structuredContent: { ...(await this.jobs.get(shown.id)), viewUUID: id } };
    }
    const isStartingThatJob = isJob(shown) && refreshing && isAskedFor(this.#requested);
    return isStartingThatJob ? this.#reply : this.#request(this.#tool, { ...input, ...this.#ownArguments });
  }

  get #ownArguments(): Fields {
    return { viewUUID: this.#snapshot.id, viewNeedsJSON: this.#hostDropsData || undefined };
  }

  #listen(): void {
    const { app } = this;
    app.addEventListener("toolinput", (input) => this.#update({ input: input.arguments ?? {} }));
    app.addEventListener("toolresult", (result) => this.#receive(result));
    app.addEventListener("toolcancelled", () => this.#snapshot.result || this.#update({ status: "cancelled" }));
    app.addEventListener("hostcontextchanged", () => this.#followHost());
    SYSTEM_IS_DARK.addEventListener("change", () => this.#followHost());
    app.onteardown = () => {
      this.#watches.end();
      return this.#saveBeforeTeardown().then(() => ({}));
    };
    // A tab can close without a teardown, and a connection can return after the retries have run out.
    document.addEventListener("visibilitychange", () => this.#state.flush());
    addEventListener("online", () => {
      this.#state.flush();
      this.#watches.lookAgain();
    });
  }

  /** The host may not wait long, so save at once. A call under way may bring more to save, such as a job's id. */
  async #saveBeforeTeardown(): Promise<void> {
    const calls = [...this.#calls];
    await Promise.allSettled([this.saveState(), this.chat.flush(), ...calls]);
    if (!calls.length) return;
    await new Promise((resume) => setTimeout(resume)); // Let the callers handle their answers first.
    await this.saveState();
  }

  #receive(result: ToolResult): void {
    this.#latestRequest++;
    const id = viewIdOf(result);
    if (result.isError) {
      const { message, code } = new ToolError(result);
      this.#adoptId(id);
      this.#fail(message, code);
    } else if (id && this.#needsJson(result, this.#tool)) {
      this.#hostDropsData = true;
      this.#adoptId(id);
      this.refresh();
    } else {
      this.#show(result, this.#snapshot.input);
    }
  }

  /** Whether the host has dropped data that the tool would repeat as text if it were called again. */
  #needsJson(result: ToolResult, name: string): boolean {
    if (jsonOf(result)) return false;
    const tool = name === this.#tool ? this.app.getHostContext()?.toolInfo?.tool : undefined;
    // The server sends a summary without the JSON only for a read-only tool.
    if (tool && !tool.annotations?.readOnlyHint) return false;
    const dropsNulls = this.app.getHostVersion()?.name === HOST_THAT_DROPS_NULLS;
    return !dataOf(result) || (dropsNulls && tool !== undefined);
  }

  #show(result: ToolResult, input: Fields): void {
    const data = dataOf(result);
    const viewUUID = viewIdOf(result);
    this.#adoptId(viewUUID);
    if (data) {
      const shown = viewUUID ? { ...data, viewUUID } : data;
      this.#update({
        status: "ready",
        result: shown,
        input,
        error: undefined,
        errorCode: undefined,
        refreshing: false,
      });
    } else {
      this.#fail("The host passed on no data from the tool.", "no_result");
    }
  }

  #fail(error: string, errorCode: string | undefined): void {
    this.#update({ status: this.#snapshot.result ? "ready" : "error", error, errorCode, refreshing: false });
  }

  #adoptId(id: string | undefined): void {
    if (id === undefined || id === this.#snapshot.id) return;
    if (this.#snapshot.id !== undefined) {
      // The host has reused the frame for another call, whose state is its own.
      this.#state.flush();
      this.#state = this.#newState();
      this.#update({
        status: "loading",
        result: undefined,
        state: {},
        restored: false,
        saving: false,
        stateError: undefined,
      });
    }
    this.#update({ id });
    if (this.#options.state === false) return;
    const key = { viewUUID: id, view: this.#tool };
    this.#state.attach({
      read: () => this.#call("get-view-state", { ...key, shape: "" }) as Promise<Stored>,
      write: (stored) => this.#call("save-view-state", { ...key, shape: "", ...stored }) as Promise<Stored>,
    });
  }

  #newState(): SyncedState {
    const state: SyncedState = new SyncedState((status) => state === this.#state && this.#update({ ...status }));
    return state;
  }

  #followHost(): void {
    const context = this.app.getHostContext() ?? {};
    const host = describeHost(context, this.#options.languages);
    applyHostLook(host, context.styles);
    this.#update({ host });
  }

  async #call(name: string, input: Fields, timeout?: number): Promise<unknown> {
    return returnedBy(await this.#request(name, input, timeout));
  }

  async #request(name: string, input: Fields, timeout?: number): Promise<ToolResult> {
    await this.#connected;
    // postMessage would keep an undefined value, which hosts refuse as not being JSON.
    const plain = JSON.parse(JSON.stringify(input));
    // The mark gets a job's id back at once, where the model's call would wait for the result.
    const params = { name, arguments: plain, _meta: { "lamplit/fromView": true } };
    const result = await this.app.callServerTool(params, { timeout });
    if (result.isError) throw new ToolError(result);
    const callAgain = viewIdOf(result) !== undefined && !input.viewNeedsJSON && this.#needsJson(result, name);
    return callAgain ? this.#request(name, { ...input, viewNeedsJSON: true }, timeout) : result;
  }

  #update(changes: Partial<Record<keyof Snapshot<Name>, unknown>>): void {
    this.#snapshot = { ...this.#snapshot, ...changes } as Snapshot<Name>;
    for (const listener of this.#listeners) tell(listener, this.#snapshot);
  }
}

/** Connect this page to its host as the view of `tool`. Call it once. */
export function createView<Name extends ToolName>(tool: Name, options?: ViewOptions): View<Name> {
  return new View(tool, options);
}
