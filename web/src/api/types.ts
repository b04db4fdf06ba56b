import type { components, operations } from "./schema";

// schema.d.ts is generated from the binary's OpenAPI document. These are only shorter names.
export type Schemas = components["schemas"];
export type QueryOf<Call extends keyof operations> = NonNullable<operations[Call]["parameters"]["query"]>;

export type Figures = Schemas["TrafficFigures"];
export type Group = Schemas["TrafficGroup"];
export type History = Schemas["TrafficHistory"];
export type Point = Schemas["TrafficPoint"];
export type ModelUsage = Schemas["TrafficModelUsage"];
export type ModelFigures = Schemas["TrafficModelFigures"];
export type Route = Schemas["GatewayOutline"];
export type RequestRecord = Schemas["Record"];
export type Served = Schemas["RecentServed"];
export type Verdict = Schemas["RecordVerdict"];
export type Limit = Schemas["Limit"];
export type LimitKey = Schemas["LimitsKeyCounts"];
export type Usage = Schemas["Usage"];
export type Member = Schemas["StatusMember"];
export type Outcome = Schemas["ControlOutcome"];
export type Mistake = Schemas["CheckProblem"];
export type FieldEdit = Schemas["ControlFieldEdit"];
export type StateItem = Schemas["OverlayItem"];
export type Split = Schemas["ReleasesView"];
export type Rollout = NonNullable<Split["rollout"]>;
export type Evidence = NonNullable<Rollout["evidence"]>;
export type Comparison = Schemas["AttributionComparison"];
export type Arm = Schemas["AttributionArm"];
export type Effect = NonNullable<Schemas["AttributionGoalResult"]["rate_effect"]>;
export type Coverage = Pick<Schemas["Gap"], "nodes" | "missing" | "alone">;
