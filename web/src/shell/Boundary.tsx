import { Component, type ReactNode } from "react";
import { Empty } from "../ui/Notice";

/** Keeps the rest of the console usable when a page fails, as when its code is gone after an upgrade of the node. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    if (!this.state.error) return this.props.children;
    const reload = (
      <button type="button" className="button" onClick={() => location.reload()}>
        Reload
      </button>
    );
    return (
      <Empty title="This page could not be shown" action={reload}>
        {this.state.error.message}
      </Empty>
    );
  }
}
