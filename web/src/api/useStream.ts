import { createParser } from "eventsource-parser";
import { useEffect, useEffectEvent, useState, useSyncExternalStore } from "react";
import { ApiError, apiRoot, send } from "./client";

/** A node says something at least every two seconds. */
const silenceMs = 7000;
const reconnectMs = 1000;

export type StreamState = { is: "connecting" | "live" } | { is: "lost" | "refused"; why: string };

export interface StreamEvent {
  name?: string;
  data: unknown;
}

/** `first` marks the first batch of a connection, which may be empty. */
type Listener = (events: StreamEvent[], first: boolean) => void;

function onVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/**
 * Follows server-sent events, and connects again when they stop. EventSource cannot send the token. A hidden tab lets go,
 * since a browser has six connections to the node for all its tabs.
 */
export function useStream(path: string, listener: Listener): StreamState {
  const [state, setState] = useState<StreamState>({ is: "connecting" });
  const visible = useSyncExternalStore(onVisibility, () => !document.hidden);
  const deliver = useEffectEvent(listener);

  useEffect(() => {
    if (!visible) return;
    const leaving = new AbortController();
    let retry: number | undefined;
    const connect = async () => {
      const error = await follow(path, leaving.signal, (events, first) => {
        if (first) setState({ is: "live" });
        deliver(events, first);
      }).catch((error: unknown) => error);
      if (leaving.signal.aborted) return;
      if (error instanceof ApiError && error.status === 422) return setState({ is: "refused", why: error.message });
      setState({ is: "lost", why: error instanceof ApiError ? error.message : "The stream has ended." });
      retry = window.setTimeout(connect, reconnectMs);
    };
    setState({ is: "connecting" });
    void connect();
    return () => {
      leaving.abort();
      clearTimeout(retry);
    };
  }, [path, visible]);

  return state;
}

async function follow(path: string, leaving: AbortSignal, listener: Listener) {
  const silent = new AbortController();
  const watch = () => window.setTimeout(() => silent.abort(), silenceMs);
  let watchdog = watch();
  try {
    const response = await send(new Request(apiRoot + path), AbortSignal.any([leaving, silent.signal]));
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    const events: StreamEvent[] = [];
    const parser = createParser({ onEvent: (event) => events.push({ name: event.event, data: JSON.parse(event.data) }) });
    for (let first = true; ; first = false) {
      const chunk = await reader?.read();
      if (!chunk || chunk.done || leaving.aborted) return;
      clearTimeout(watchdog);
      watchdog = watch();
      parser.feed(chunk.value);
      listener(events.splice(0), first);
    }
  } finally {
    clearTimeout(watchdog);
    silent.abort();
  }
}
