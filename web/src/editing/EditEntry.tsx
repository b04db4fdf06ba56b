import { useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { Schemas } from "../api/types";
import { link, pageOf, type Section, useParam } from "../lib/url";
import { Action } from "../ui/Action";
import { Notice } from "../ui/Notice";
import { ChangeSheet } from "./ChangeSheet";
import { EntryForm } from "./EntryForm";
import { editsOf, fitted } from "./fieldValues";
import { forms, singular } from "./forms";
import { useTyped } from "./useTyped";
import { patch } from "./write";

interface Props {
  section: Section;
  name: string;
  base: Schemas["Fields"];
  onRebase: () => Promise<unknown>;
  onClose: () => void;
}

/** Writes only the fields that were changed, so that the rest of the entry and its comments stay as they are. */
export function EditEntry({ section, name, base, onRebase, onClose }: Props) {
  const [typed, setTyped] = useTyped(`${section}/${name}`);
  const [removing, setRemoving] = useState(false);
  const focus = useParam("field");
  const entry = base.value;
  const groups = forms[section](entry)
    .filter((group) => group.fields.length > 0)
    .map((group) => ({ ...group, fields: group.fields.map((field) => fitted(field, entry)) }));
  const fields = groups.flatMap((group) => group.fields);
  const edits = editsOf(fields, entry, typed).map((edit) => ({ ...edit, path: [section, name, ...edit.path] }));
  const others = Object.keys(entry ?? {}).filter((key) => !fields.some((field) => field.path[0] === key));
  const what = `${singular(section)} ${name}`;

  if (removing) {
    const leave = () => (location.pathname === pageOf(section, name) ? navigate(`/${section}`, { replace: true }) : onClose());
    const removal = { write: patch([{ path: [section, name] }]), base, onRebase, onClose: () => setRemoving(false), onSaved: leave };
    return <ChangeSheet key="removal" title={`Remove ${what}`} verb="Remove" dangerous {...removal} />;
  }
  return (
    <ChangeSheet
      title={`Edit ${what}`}
      write={patch(edits)}
      base={base}
      onRebase={onRebase}
      dirty={edits.length > 0}
      onClose={onClose}
      form={(mistakes) => (
        <>
          {entry === undefined && <Notice tone="warn">The settings have no {what}. Saving would add one.</Notice>}
          <EntryForm
            groups={groups}
            entry={entry}
            at={`${section}.${name}`}
            typed={typed}
            onType={setTyped}
            mistakes={mistakes}
            focus={focus}
          />
          <div className="row">
            <p className="muted small">
              {others.length > 0 && `Kept as it is: ${others.join(", ")}. `}
              Every setting is in <Link href={link("/config/yaml", { at: `${section}/${name}` })}>the YAML</Link>.
            </p>
            <Action need="settings" look="compact push" onClick={() => setRemoving(true)}>
              Remove {singular(section)}…
            </Action>
          </div>
        </>
      )}
    />
  );
}
