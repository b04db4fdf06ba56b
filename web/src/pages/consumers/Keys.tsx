import { KeyRound } from "lucide-react";
import { useFields } from "../../api/queries";
import { Action } from "../../ui/Action";
import { Card } from "../../ui/Card";
import { openDialog } from "../../ui/Dialogs";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { AddKey, keysIn, RevokeKey } from "./KeyChanges";

export function Keys({ consumer }: { consumer: string }) {
  const fields = useFields("consumers", consumer);
  const add = (
    <Action need="settings" look="compact" onClick={() => openDialog((close) => <AddKey consumer={consumer} onClose={close} />)}>
      New key…
    </Action>
  );
  return (
    <Card flush title="API keys" scope={<span className="muted small">Only their hashes are kept</span>} actions={add}>
      <Loaded query={fields}>
        {({ value }) =>
          keysIn(value).length === 0 ? (
            <Empty title="They have no key">Make a new one to let them in.</Empty>
          ) : (
            <ul className="lines">
              {[...new Set(keysIn(value))].map((key) => (
                <li key={key}>
                  <KeyRound className="muted" />
                  <code className="line-text">{key}</code>
                  <Action
                    need="settings"
                    look="compact"
                    onClick={() => openDialog((close) => <RevokeKey consumer={consumer} revoked={key} onClose={close} />)}
                  >
                    Revoke…
                  </Action>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
