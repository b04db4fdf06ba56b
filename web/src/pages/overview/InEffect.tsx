import { api } from "../../api/client";
import { useOperatingState } from "../../api/queries";
import type { StateItem } from "../../api/types";
import { moment, sentence } from "../../lib/format";
import { Card } from "../../ui/Card";
import { InstantAction } from "../../ui/InstantAction";

/** How each kind of operating state is ended, so that the history says so in words. */
const endings: Record<string, (item: StateItem) => Promise<unknown>> = {
  override: ({ value }) => {
    const { limit, key, variant } = value as { limit: string; key?: string; variant?: string };
    const id = key && ["id", key, variant].filter(Boolean).join(":");
    return api.DELETE("/limits/{name}/override", { params: { path: { name: limit }, query: { key: id } } });
  },
  breaker: ({ name }) => api.DELETE("/breakers/force", { params: { query: { breaker: name } } }),
};

/** An override outlasts its limit, and is then ended by its name in the operating state. */
const clear = ({ kind, name }: StateItem) => api.DELETE("/state/{kind}/{name}", { params: { path: { kind, name } } });

/** The overrides and forced breakers that are in effect, each with the way to end it. Without any it is nothing. */
export function InEffect({ only = () => true }: { only?: (item: StateItem) => boolean }) {
  const items = (useOperatingState().data?.items ?? []).filter((item) => item.kind in endings && only(item));
  if (items.length === 0) return null;
  return (
    <Card flush title="Temporary changes in effect">
      <ul className="lines">
        {items.map((item) => (
          <li key={item.kind + item.name}>
            <span className="line-text">
              {sentence(item.summary)}{" "}
              <span className="muted">
                By {item.author} at {moment(item.since)}
                {item.until && `, until ${moment(item.until)}`}.
              </span>
            </span>
            <InstantAction look="compact" done="It has ended." act={async () => endings[item.kind]?.(item).catch(() => clear(item))}>
              End now
            </InstantAction>
          </li>
        ))}
      </ul>
    </Card>
  );
}
