import type { Limit } from "../../api/types";
import { percent, plural } from "../../lib/format";
import { Badge } from "../../ui/Badge";

export const kindNames = { window: "Sliding window", bucket: "Token bucket", quota: "Quota", concurrency: "Concurrency" };

/** Whatever makes a limit differ from an ordinary, enforced one. */
export function LimitMode({ limit: { enforced, overrides } }: { limit: Limit }) {
  return (
    <>
      {enforced < 1 && <Badge>{enforced === 0 ? "shadow" : `enforced for ${percent(enforced)}`}</Badge>}
      {!!overrides && <Badge tone="info">{plural(overrides, "override")}</Badge>}
    </>
  );
}
