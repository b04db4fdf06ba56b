import { Link } from "wouter";
import { EditButton } from "../../editing/buttons";
import { refusedIn } from "../../lib/reasons";
import { link } from "../../lib/url";
import { OutcomeBar } from "../../ui/Bar";
import { StepCounts, StepName } from "./Chain";
import type { Step } from "./useChains";

/** A route's steps from top to bottom. The bars share one scale, so they narrow where requests are stopped. */
export function Steps({ route, steps }: { route: string; steps: Step[] }) {
  const arrived = steps[0]?.figures?.requests;
  return (
    <ol className="steps">
      {steps.map((step) => (
        <li key={step.id}>
          <span className="step-icon">
            <step.icon />
          </span>
          <div>
            <span className="muted small">{[step.kind, step.summary, step.shadow && "shadow"].filter(Boolean).join(" · ")}</span>
            <StepName step={step} />
          </div>
          <div className="stack tight">
            <div className="row">
              <StepCounts step={step} named />
            </div>
            <OutcomeBar figures={step.figures} whole={arrived} />
          </div>
          <div className="row end">
            {step.figures && refusedIn(step.figures.refused) > 0 && (
              <Link className="small" href={link("/requests", { route, rule: step.rule, outcome: "refused" })}>
                See who
              </Link>
            )}
            {step.edit && <EditButton {...step.edit} />}
          </div>
        </li>
      ))}
    </ol>
  );
}
