import { Link } from "wouter";
import { useNames } from "../../api/queries";
import { AddButton, EditButton } from "../../editing/buttons";
import { singular } from "../../editing/forms";
import { count } from "../../lib/format";
import { link, pageOf, type Section } from "../../lib/url";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/Notice";
import { type Column, Table } from "../../ui/Table";
import { ConfigFrame } from "./ConfigFrame";

const sections = [
  ["routes", "Routes", "A route says which requests go where."],
  ["upstreams", "Upstreams", "An upstream is a service behind the gateway."],
  ["limits", "Limits", "A limit holds callers to a rate, a quota or a concurrency."],
  ["consumers", "Consumers", "A consumer is a caller with a name and keys."],
] as const;

const pageSize = 8;

export function EntriesPage() {
  return (
    <ConfigFrame current="/config">
      <div className="columns two">
        {sections.map(([section, title, meaning]) => (
          <Entries key={section} section={section} title={title} meaning={meaning} />
        ))}
      </div>
    </ConfigFrame>
  );
}

function Entries({ section, title, meaning }: { section: Section; title: string; meaning: string }) {
  const names = useNames(section);
  const columns: Column<string>[] = [
    {
      id: "name",
      title: "Name",
      value: (name) => name,
      cell: (name) => (
        <Link className="name clip" href={pageOf(section, name)}>
          {name}
        </Link>
      ),
    },
    {
      id: "actions",
      title: "Actions",
      cell: (name) => (
        <div className="row end">
          <Link className="small" href={link("/config/yaml", { at: `${section}/${name}` })} aria-label={`YAML of ${name}`}>
            YAML
          </Link>
          <EditButton section={section} name={name} />
        </div>
      ),
    },
  ];
  return (
    <Card
      flush
      title={title}
      scope={names.data && <span className="muted small">{count(names.data.length)}</span>}
      actions={<AddButton section={section} look="compact" />}
    >
      <Loaded query={names}>
        {(all) => (
          <Table
            noun={section}
            prefix={`${section}-`}
            rows={all}
            columns={columns}
            rowKey={(name) => name}
            searchText={all.length > pageSize ? (name) => name : undefined}
            pageSize={pageSize}
            empty={<Empty title={`There are no ${section}`}>{`${meaning} Add the first ${singular(section)} here.`}</Empty>}
          />
        )}
      </Loaded>
    </Card>
  );
}
