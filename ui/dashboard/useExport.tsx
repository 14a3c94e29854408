import { type Input, isFinished } from "lamplit";
import { useJob, useView } from "lamplit/react";
import { useState } from "react";
import { Button } from "../common/Button.tsx";
import { JobCard } from "../common/JobCard.tsx";
import { Problem } from "../common/Problem.tsx";
import { Progress } from "../common/Progress.tsx";
import { choices, chooseWork } from "./choices.ts";
import type { Selection } from "./selection.ts";
import { type Report, view } from "./view.ts";
import { isolate, useQuarterNames, useRegionsName, useWords } from "./words/index.ts";

type Format = Input<"generate_report">["format"];
const FORMATS = ["xlsx", "csv", "pdf"] as const satisfies Format[];

/** The Export button, and the panel that goes from a choice of format to a download. One export runs at a time. */
export function useExport(report: Report, { found, figures }: Selection) {
  const words = useWords();
  const { full } = useQuarterNames();
  const nameOf = useRegionsName();
  useView(view);
  // The job's id is part of the view's state, so a remount picks the export up again.
  const stored = choices().export_id;
  const [closed, setClosed] = useState<string>();
  const id = stored === closed ? undefined : stored;
  const followed = useJob(view, id);
  const [step, setStep] = useState<"closed" | "choosing" | "starting">("closed");
  const [error, setError] = useState<string>();
  const [startedHere, setStartedHere] = useState<string>();
  const { quarter } = report.period;
  const running = step === "starting" || Boolean(id && !followed.error && !(followed.job && isFinished(followed.job)));

  async function start(format: Format) {
    setStep("starting");
    setError(undefined);
    try {
      const job = await view.call("generate_report", { quarter, format, regions: found });
      setStartedHere(job.id);
      chooseWork({ export_id: job.id });
      view.saveState();
      setStep("closed");
    } catch (failure) {
      setError((failure as Error).message);
      setStep("choosing");
    }
  }

  async function close(id: string) {
    setClosed(id);
    // Another copy of the view may have started a later export, which must stay.
    await view.reloadState();
    view.setState((state) => (state.export_id === id ? { export_id: null } : {}));
  }

  const toggle = () => setStep(step === "closed" ? "choosing" : "closed");
  const button = (
    <Button icon="download" expanded={step === "choosing"} disabled={running || !figures} onClick={toggle}>
      {words.export}
    </Button>
  );

  const scope = `${full(quarter)} · ${isolate(nameOf(found))}`;
  const panel = (step === "starting" || (step === "choosing" && figures) || id) && (
    <div className="notice stack" tabIndex={-1}>
      {step === "choosing" && figures && (
        <div className="row">
          <p className="grow">{words.exportAs(scope)}</p>
          {FORMATS.map((format) => (
            <Button key={format} onClick={() => start(format)}>
              {words.fileFormats[format]}
            </Button>
          ))}
        </div>
      )}
      {step === "choosing" && error && <Problem title={words.exportFailed} reason={error} />}
      {step === "starting" && (
        <>
          <strong>{words.export}</strong>
          <Progress job={undefined} />
        </>
      )}
      {step !== "starting" && id && (
        <JobCard
          key={id}
          view={view}
          followed={followed}
          title={words.export}
          advice={words.exportAgain}
          downloadWhenReady={id === startedHere}
          onClose={() => close(id)}
        />
      )}
    </div>
  );
  return { button, panel };
}
