import { recall, remember } from "../lib/saved";
import { createStore } from "../lib/store";

export type ThemeChoice = "system" | "light" | "dark";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const theme = createStore<{ choice: ThemeChoice; shown: string }>({ choice: "system", shown: "light" });

export function chooseTheme(choice: ThemeChoice) {
  const shown = choice === "system" ? (systemIsDark.matches ? "dark" : "light") : choice;
  document.documentElement.dataset.theme = shown;
  remember("localStorage", "theme", choice);
  theme.set({ choice, shown });
}

export function followTheme() {
  const saved = recall("localStorage", "theme");
  chooseTheme(saved === "light" || saved === "dark" ? saved : "system");
  systemIsDark.addEventListener("change", () => chooseTheme(theme.get().choice));
}
