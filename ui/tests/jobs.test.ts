import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { Jobs } from "../client/jobs.ts";
import { fakeTime, pass } from "./time.ts";

beforeEach(fakeTime);

test("an answer that overtakes a poll is noticed at once", async () => {
  let status = "input_required";
  const jobs = new Jobs(async (tool) => {
    if (tool === "answer_job") status = "succeeded";
    const job = { id: "a", status };
    if (job.status === "input_required") await new Promise((resume) => setTimeout(resume, 100));
    return job;
  }, "job");
  const seen: string[] = [];
  jobs.follow("a", { onUpdate: (job) => seen.push(job.status) });

  await jobs.answer("a", "layout", {});
  await pass(100);

  assert.deepEqual(seen, ["succeeded"]);
});
