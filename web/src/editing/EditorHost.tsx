import { navigate } from "wouter/use-browser-location";
import { useHeldFields } from "../api/queries";
import { pageOf, type Section, setParams, useParam } from "../lib/url";
import { AddConsumer } from "../pages/consumers/AddConsumer";
import { Loaded } from "../ui/Loaded";
import { Sheet } from "../ui/Sheet";
import { AddEntry } from "./AddEntry";
import { EditEntry } from "./EditEntry";
import { forms } from "./forms";
import { forgetTyped } from "./useTyped";

const isSection = (text = ""): text is Section => Object.hasOwn(forms, text);

function close() {
  forgetTyped();
  setParams({ edit: undefined, add: undefined, field: undefined });
}

/** Opens the form that the address asks for, over any page: ?edit=SECTION/NAME or ?add=SECTION. */
export function EditorHost() {
  const [section, name] = useParam("edit").split("/");
  const adding = useParam("add");
  if (isSection(section) && name) return <Editor key={`${section}/${name}`} section={section} name={name} />;
  if (!isSection(adding)) return null;
  const show = (added: string) => {
    close();
    navigate(pageOf(adding, added));
  };
  return adding === "consumers" ? (
    <AddConsumer onClose={close} onSaved={show} />
  ) : (
    <AddEntry key={adding} section={adding} onClose={close} onSaved={show} />
  );
}

function Editor({ section, name }: { section: Section; name: string }) {
  const base = useHeldFields(section, name);
  if (base.data)
    return (
      <EditEntry section={section} name={name} base={base.data} onRebase={() => base.refetch({ throwOnError: true })} onClose={close} />
    );
  return (
    <Sheet title={name} onClose={close}>
      <Loaded query={base}>{() => null}</Loaded>
    </Sheet>
  );
}
