import createClient from "openapi-fetch";
import type { paths } from "./schema";
import { credentials, refuse } from "./token";
import type { Mistake, Schemas } from "./types";

export const apiRoot = "/api/v1";

const readPatienceMs = 20_000;
const writePatienceMs = 90_000;

/** A refusal by the node or, with the status 0, no answer at all. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status = 0,
    readonly reason = "",
    readonly mistakes: Mistake[] = [],
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number) => error instanceof ApiError && error.status === status;

export const mistakesIn = (error: unknown) => (error instanceof ApiError ? error.mistakes : []);

/** Sends a request with the token. Anything but a success is thrown as an ApiError. */
export async function send(request: Request, signal = request.signal): Promise<Response> {
  const { token } = credentials.get();
  request.headers.set("Authorization", `Bearer ${token ?? ""}`);
  const response = await fetch(request, { signal }).catch(() => {
    const changes = request.method !== "GET" && !/dry_run=true|\/explain/.test(request.url);
    throw new ApiError(`The node did not answer.${changes ? " The history will show whether this was done." : ""}`);
  });
  if (response.ok) return response;
  if (response.status === 401) refuse(token);
  // A proxy in between may answer in any form.
  const problem: Partial<Schemas["Problem"]> = await response.json().catch(() => ({}));
  throw new ApiError(
    problem.detail ?? `The answer had the status ${response.status}.`,
    response.status,
    problem.reason,
    problem.problems ?? [],
  );
}

export const api = createClient<paths>({
  baseUrl: apiRoot,
  fetch: (request) =>
    send(request, AbortSignal.any([request.signal, AbortSignal.timeout(request.method === "GET" ? readPatienceMs : writePatienceMs)])),
});

/** The body of a call. It is always there, since `send` throws every failure. */
export const body = async <T>(call: Promise<{ data?: T }>) => (await call).data as T;
