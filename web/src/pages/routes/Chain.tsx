import "./Chain.css";
import { Link } from "wouter";
import { EditButton } from "../../editing/buttons";
import { plural } from "../../lib/format";
import { refusedIn } from "../../lib/reasons";
import { OutcomeBar } from "../../ui/Bar";
import { Figure } from "../../ui/Figure";
import { RefusalCounts } from "../../ui/Reason";
import type { Step } from "./useChains";

export function StepName({ step: { name, href, id } }: { step: Step }) {
  if (!href) return <span className={id === "start" ? "mono clip" : "clip"}>{name}</span>;
  return (
    <Link className="name clip" href={href}>
      {name}
    </Link>
  );
}

export function StepCounts({ step: { figures, verb }, named }: { step: Step; named?: boolean }) {
  return (
    <>
      <span className="nowrap">
        <Figure value={figures && figures.passed - figures.errors} /> <span className="muted">{verb}</span>
      </span>
      {figures && refusedIn(figures.refused) > 0 && <RefusalCounts refusals={figures.refused} named={named} />}
      {!!figures?.errors && <span className="number bad toned">{plural(figures.errors, "error")}</span>}
    </>
  );
}

/** A route's steps from left to right. */
export function Chain({ steps }: { steps: Step[] }) {
  return (
    <ol className="chain">
      {steps.map((step) => (
        <li key={step.id}>
          <div
            className={step.shadow ? "chain-step chain-shadow" : "chain-step"}
            title={[step.kind, step.name, step.summary].filter(Boolean).join(" · ")}
          >
            <div className="chain-name">
              <step.icon className="muted" />
              <span className="unseen">{step.kind}</span>
              <StepName step={step} />
              {step.edit && <EditButton {...step.edit} />}
            </div>
            <div className="chain-counts small">
              <StepCounts step={step} />
              {step.shadow && <span className="muted">shadow</span>}
            </div>
            <OutcomeBar figures={step.figures} />
          </div>
        </li>
      ))}
    </ol>
  );
}
