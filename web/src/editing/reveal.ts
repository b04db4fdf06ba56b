/** As a ref, brings news at the top of a long form into view. */
export const reveal = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });
