import { ApiError } from "../api/client";
import { readFields } from "../api/queries";
import type { FieldEdit } from "../api/types";
import type { Section } from "../lib/url";
import { TextField } from "../ui/Field";
import { ChangeSheet } from "./ChangeSheet";
import { EntryForm } from "./EntryForm";
import { editsOf, entryOf } from "./fieldValues";
import { forms, singular } from "./forms";
import { useTyped } from "./useTyped";
import { patch, type Write } from "./write";

interface Props {
  section: Section;
  /** Settings that the entry gets besides those of the form. */
  more?: () => Promise<FieldEdit[]>;
  onSaved: (name: string) => void;
  onClose: () => void;
}

export function AddEntry({ section, more, onSaved, onClose }: Props) {
  const [typed, setTyped] = useTyped(section);
  const name = typed.name?.trim() ?? "";
  const groups = forms[section](undefined).filter((group) => group.fields.length > 0);
  const fields = groups.flatMap((group) => group.fields);

  const write: Write = async (query, reviewed) => {
    // The name is free at this ETag, and the write holds only at the same one.
    const found = reviewed ? { etag: reviewed, value: undefined } : await readFields(section, name);
    if (found.value !== undefined)
      throw new ApiError(`Another ${singular(section)} is named ${name}. Choose another name, or edit that one.`, 409);
    const value = entryOf([...((await more?.()) ?? []), ...editsOf(fields, undefined, typed)]);
    return patch([{ path: [section, name], value }])(query, found.etag);
  };

  return (
    <ChangeSheet
      title={`Add ${section === "upstreams" ? "an" : "a"} ${singular(section)}`}
      write={write}
      dirty={Object.values(typed).some(Boolean)}
      onClose={onClose}
      onSaved={() => onSaved(name)}
      form={(mistakes) => (
        <>
          <TextField label="Name" required value={typed.name ?? ""} onChange={(text) => setTyped({ ...typed, name: text.trim() })} />
          <EntryForm groups={groups} entry={undefined} at={`${section}.${name}`} typed={typed} onType={setTyped} mistakes={mistakes} />
        </>
      )}
    />
  );
}
