/** One of a limit's counters. It has no label if its values may be secret, or are not known. */
export interface Key {
  id: string;
  label?: string;
}

export function KeyName({ of: { id, label } }: { of: Key }) {
  return (
    <code title={label ? undefined : `${id}: the values are secret, missing or no longer known`}>{label || `${id.slice(0, 11)}…`}</code>
  );
}
