import { Link } from "wouter";
import { useReleases } from "../../api/queries";
import { link, pageOf } from "../../lib/url";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { PeriodPicker } from "../../ui/Segmented";
import { MirrorCard } from "./MirrorCard";
import { Results } from "./Results";
import { RolloutCard } from "./RolloutCard";
import { Weights } from "./Weights";

export function ReleasePage({ name }: { name: string }) {
  const releases = useReleases();
  const split = releases.data?.find((one) => one.upstream === name);
  const actions = (
    <>
      {split && <PeriodPicker />}
      <Link className="button" href={pageOf("upstreams", name)}>
        Endpoints
      </Link>
      <Link className="button" href={link("/config/yaml", { at: `upstreams/${name}/canary` })}>
        YAML
      </Link>
    </>
  );
  return (
    <Page
      title={name}
      parent={{ title: "Releases", href: "/releases" }}
      lead={split && `The baseline is ${split.baseline}.`}
      actions={actions}
    >
      <Loaded query={releases}>
        {() => (
          <>
            {split?.rollout && <RolloutCard rollout={split.rollout} query={releases} />}
            {split && <Weights split={split} />}
            <Results upstream={name} />
            <MirrorCard upstream={name} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
