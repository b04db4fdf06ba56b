import type { Schemas } from "../../api/types";
import { count, duration } from "../../lib/format";
import { money } from "../../lib/units";

type Call = Schemas["RecordLLM"];

const sources = {
  reported: "the provider reported them",
  estimated: "they are estimated, since the provider did not report them all",
  reserved: "that is what was set aside, since the output could not be seen",
  refunded: "no provider took the call on",
};

/** What a call to a language model asked for. */
export const askedPhrases = ({ api, provider, provider_model, translated, stream, cap }: Call) => [
  provider && `at ${provider}${provider_model ? `, as ${provider_model}` : ""}`,
  api ? `a ${stream ? "streamed " : ""}call of the ${api} API` : provider && "this path is not metered",
  translated && "translated for the provider",
  cap && `at most ${count(cap)} tokens of output`,
];

/** What it used. */
export const usedPhrases = ({ metered_by, cached_tokens, cache_write_tokens, spend, first_token_ms }: Call) => [
  metered_by && sources[metered_by],
  cached_tokens && `${count(cached_tokens)} came from the cache`,
  cache_write_tokens && `${count(cache_write_tokens)} were written to the cache`,
  metered_by !== "refunded" && (spend === undefined ? "the model has no price" : `the spend is ${money(spend)}`),
  first_token_ms && `the first token came after ${duration(first_token_ms)}`,
];
