import { Pencil, Plus } from "lucide-react";
import { pushParams, type Section } from "../lib/url";
import { Action } from "../ui/Action";
import { singular } from "./forms";

export interface EditTarget {
  section: Section;
  name: string;
  /** The field that the form opens at. */
  field?: string;
}

/** Opens an entry's form. Unless it is `worded`, it is only a pencil. */
export function EditButton({ section, name, field, worded }: EditTarget & { worded?: boolean }) {
  const label = `Edit ${singular(section)} ${name}${field ? `: ${field}` : ""}`;
  return (
    <Action need="settings" look={worded ? "" : "icon"} label={label} onClick={() => pushParams({ edit: `${section}/${name}`, field })}>
      <Pencil />
      {worded && "Edit"}
    </Action>
  );
}

export function AddButton({ section, look = "primary" }: { section: Section; look?: string }) {
  return (
    <Action need="settings" look={look} onClick={() => pushParams({ add: section })}>
      <Plus />
      Add {singular(section)}
    </Action>
  );
}
