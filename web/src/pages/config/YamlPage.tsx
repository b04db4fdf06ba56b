import { useQuery } from "@tanstack/react-query";
import { lazy, Suspense, useState } from "react";
import { api, body } from "../../api/client";
import { useObstacle } from "../../api/permission";
import { useSession } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { ChangeSheet } from "../../editing/ChangeSheet";
import { replace } from "../../editing/write";
import { useParam } from "../../lib/url";
import { Action } from "../../ui/Action";
import { Badge } from "../../ui/Badge";
import { Card } from "../../ui/Card";
import { Loaded, Loading } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { ConfigFrame } from "./ConfigFrame";
import { draft } from "./draft";
import { conflictMark } from "./merge";
import { useDocument } from "./useDocument";

const Editor = lazy(() => import("./editor/Editor"));

export function YamlPage() {
  const { query, text, dirty, overtaken, edit, settle, rebase } = useDocument();
  const schema = useQuery({ queryKey: ["schema"], queryFn: () => body(api.GET("/schema")), staleTime: Infinity }).data;
  const [reviewing, setReviewing] = useState(false);
  const obstacle = useObstacle("settings");
  const admin = useSession().data?.role === "admin";
  const at = useParam("at");
  const review = () => !obstacle && setReviewing(true);

  async function keepBoth(theirs: Schemas["Revision"]) {
    if (rebase(theirs).includes(conflictMark)) setReviewing(false);
  }

  const actions = (
    <>
      {dirty && (
        <button type="button" className="button" onClick={() => confirm("Discard what you have typed?") && draft.set(undefined)}>
          Discard
        </button>
      )}
      <Action need="settings" look="primary" onClick={review}>
        Review
      </Action>
    </>
  );
  return (
    <ConfigFrame current="/config/yaml">
      {text.includes(conflictMark) && (
        <Notice tone="warn" title="You both changed the same lines.">
          Both versions are in the text, between marks. Keep what you want, and remove the marks.
        </Notice>
      )}
      {overtaken !== undefined && !reviewing && (
        <Notice tone="info">Revision {overtaken} was saved while you were typing. Review shows it, and can keep both changes.</Notice>
      )}
      <Card
        flush
        title={query.data ? `Revision ${query.data.revision}` : "Settings"}
        scope={dirty && <Badge tone="info">unsaved</Badge>}
        actions={actions}
      >
        <Loaded query={query}>
          {() => (
            <Suspense fallback={<Loading />}>
              <Editor
                text={text}
                onChange={edit}
                onSave={review}
                schema={schema}
                readOnly={!admin || (!!obstacle && !dirty)}
                startAt={at.split("/")}
              />
            </Suspense>
          )}
        </Loaded>
      </Card>
      {reviewing && (
        <ChangeSheet
          title="Save the settings"
          write={replace(text)}
          base={query.data}
          onRebase={keepBoth}
          onClose={() => setReviewing(false)}
          onSaved={() => settle().finally(() => setReviewing(false))}
        />
      )}
    </ConfigFrame>
  );
}
