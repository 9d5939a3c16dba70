import { useEffect, useEffectEvent } from "react";

const TEXT_ENTRY_SELECTOR = 'input:not([type="checkbox"]), select, textarea';

/** Runs the handler for a pressed key, unless a dialog is open or the key is typed into a field. */
export function useShortcuts(handlersByKey: Record<string, (() => void) | false | undefined>): void {
  const handleKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const handler = handlersByKey[event.key];
    if (!handler || event.ctrlKey || event.metaKey || event.altKey) return;
    if ((event.target as Element).closest(TEXT_ENTRY_SELECTOR) ?? document.querySelector("dialog[open]")) return;
    event.preventDefault();
    handler();
  });
  useEffect(() => {
    const forwardEvent = (event: KeyboardEvent): void => handleKeyDown(event);
    addEventListener("keydown", forwardEvent);
    return () => removeEventListener("keydown", forwardEvent);
  }, []);
}
