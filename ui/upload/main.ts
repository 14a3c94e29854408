/** The one-time upload page, for hosts that show no views. */
import { messageOf } from "../client/results.ts";
import type { Fields } from "../client/tools.ts";
import { describe, type Form, send } from "../client/upload.ts";

const find = <Kind extends HTMLElement>(selector: string) => document.querySelector(selector) as Kind;
const form = find("form");
const input = find<HTMLInputElement>("input");
const progress = find<HTMLProgressElement>("progress");
const problem = find("[role=alert]");
const status = find("[role=status]");
let sending: AbortController | undefined;

async function ask<Answer>(step: string, details: Fields = {}): Promise<Answer> {
  const body = JSON.stringify({ step, ...details });
  const reply = await fetch(location.pathname, { method: "POST", body }).catch(() => undefined);
  const answer = await reply?.json().catch(() => undefined);
  if (reply?.ok && answer) return answer;
  if (answer?.error === "link_ended") form.hidden = true;
  const unknown = step === "look" || step === "begin" ? "Try again." : "The file may have arrived all the same.";
  throw new Error(answer?.error_description ?? `The server did not answer. ${unknown}`);
}

function showSending(controller: AbortController | undefined): void {
  sending = controller;
  // Upload stays in its place, or the second click of a double click would land on Cancel.
  input.disabled = find<HTMLButtonElement>("#send").disabled = Boolean(sending);
  progress.hidden = find("#cancel").hidden = !sending;
  progress.value = 0;
}

async function uploadChosen(file: File, signal: AbortSignal): Promise<void> {
  const { attempt, ...target } = await ask<Form & { attempt: number }>("begin", describe(file));
  try {
    await send(target, file, { signal, onProgress: (fraction) => progress.setAttribute("value", `${fraction}`) });
  } catch (error) {
    // The bucket may have all of it even so, and the assistant already has its id.
    await ask("withdraw", { attempt });
    throw error;
  }
  find("#cancel").hidden = true;
  await ask("finish", { attempt });
  form.hidden = true;
  find("h1").textContent = "Uploaded";
  const name = Object.assign(document.createElement("bdi"), { textContent: file.name });
  status.replaceChildren(name, " has arrived. Go back to your assistant, and tell it so.");
}

function showProblem(error: unknown): void {
  problem.textContent = messageOf(error);
}

input.onchange = () => {
  find("#chosen").textContent = input.files?.[0]?.name ?? "Choose a file, or drop one here";
};
find("#cancel").onclick = () => sending?.abort(new Error("Cancelled. You can choose a file again."));
form.onsubmit = (event) => {
  event.preventDefault();
  const [file, controller] = [input.files?.[0], new AbortController()];
  if (!file || sending) return;
  problem.textContent = "";
  showSending(controller);
  uploadChosen(file, controller.signal)
    .catch(showProblem)
    .finally(() => showSending(undefined));
};
addEventListener("beforeunload", (event) => sending && event.preventDefault());

ask<{ server: string; limit: string }>("look").then(({ server, limit }) => {
  find("#about").textContent = `One file for ${server}, of up to ${limit}.`;
  form.hidden = false;
}, showProblem);
