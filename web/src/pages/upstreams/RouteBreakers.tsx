import { useUpstreams } from "../../api/queries";
import { Card } from "../../ui/Card";
import { Scope } from "../../ui/Scope";
import { Breakers } from "./Breakers";
import { breakersOf } from "./fleetView";

/** The breakers that routes have for themselves, or `only` one route's. Without any it is nothing. */
export function RouteBreakers({ only }: { only?: string }) {
  const query = useUpstreams();
  const breakers = query.data && breakersOf(query.data).filter(({ name }) => (only ? name === `route:${only}` : name.startsWith("route:")));
  if (!breakers?.length) return null;
  return (
    <Card
      flush
      title={only ? "Its own breaker" : "Routes' own breakers"}
      scope={<Scope period="Now" coverage={query.data} query={query} />}
    >
      <Breakers breakers={breakers} />
    </Card>
  );
}
