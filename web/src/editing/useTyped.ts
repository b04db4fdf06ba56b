import { useState } from "react";
import type { Typed } from "./fieldValues";

/** The last form that was left by the browser's Back, which cannot be asked about. Forward finds it as it was. */
let left: { form: string; typed: Typed } | undefined;

export const forgetTyped = () => {
  left = undefined;
};

export function useTyped(form: string): [Typed, (typed: Typed) => void] {
  const [typed, setTyped] = useState(left?.form === form ? left.typed : {});
  return [
    typed,
    (next) => {
      left = { form, typed: next };
      setTyped(next);
    },
  ];
}
