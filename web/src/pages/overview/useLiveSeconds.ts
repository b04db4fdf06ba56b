import { useState } from "react";
import type { Schemas } from "../../api/types";
import { useStream } from "../../api/useStream";

type Second = Schemas["TrafficSecond"];

/** The longest period that is plotted by the second. */
const keptSeconds = 900;

/** The fleet's traffic as each second ends. `current` is the last one, for as long as they keep coming. */
export function useLiveSeconds() {
  const [seconds, setSeconds] = useState<Second[]>([]);
  const [fresh, setFresh] = useState(false);
  const state = useStream("/live/traffic?top=0", (events, first) => {
    if (first || events.length > 0) setFresh(events.length > 0);
    if (events.length > 0) setSeconds((earlier) => [...earlier, ...events.map((event) => event.data as Second)].slice(-keptSeconds));
  });
  return {
    seconds: seconds.map(({ time, total }) => ({ time, ...total })),
    current: state.is === "live" && fresh ? seconds.at(-1) : undefined,
  };
}
