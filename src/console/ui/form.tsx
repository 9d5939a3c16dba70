import { useMutation } from "@tanstack/react-query";
import type { ComponentProps, ReactNode, SubmitEventHandler } from "react";
import { useEffect, useId, useRef, useState } from "react";
import { INPUT_DELAY_MS } from "../timing.ts";
import { Notice } from "./layout.tsx";
import { ErrorNotice } from "./states.tsx";

export type FormValues = Record<string, string | undefined>;

/** Returns a submit handler that passes the form's trimmed, non-empty field values to `onSubmit`. */
export function createSubmitHandler(onSubmit: (values: FormValues) => unknown): SubmitEventHandler<HTMLFormElement> {
  return (event) => {
    event.preventDefault();
    const entries = [...new FormData(event.currentTarget)].map(([name, value]) => [name, (value as string).trim()]);
    onSubmit(Object.fromEntries(entries.filter(([, value]) => value)) as FormValues);
  };
}

interface LabelProps {
  label: string;
  hint?: string;
}

function Field({
  label,
  hint,
  children,
}: LabelProps & { children: (ids: { id: string; "aria-describedby"?: string }) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} className="muted small">
          {hint}
        </p>
      )}
    </div>
  );
}

export function Input({
  label,
  hint,
  choices,
  ...input
}: LabelProps & { choices?: string[] } & ComponentProps<"input">): ReactNode {
  const listId = useId();
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <>
          <input autoComplete="off" spellCheck={false} list={choices && listId} {...ids} {...input} />
          {choices && (
            <datalist id={listId}>
              {choices.slice(0, 500).map((choice) => (
                <option key={choice} value={choice} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function TextArea({ label, hint, ...textareaProps }: LabelProps & ComponentProps<"textarea">): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(ids) => <textarea rows={3} maxLength={2000} {...ids} {...textareaProps} />}
    </Field>
  );
}

export function Select({
  label,
  hint,
  options,
  ...select
}: LabelProps & { options: [value: string, name: string][] } & ComponentProps<"select">): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(ids) => (
        <select {...ids} {...select}>
          {options.map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function ReasonField(): ReactNode {
  return <TextArea label="Reason" name="reason" required hint="It goes in the audit log under your name." />;
}

interface ConfirmProps {
  title: string;
  /** The label of the submit button. */
  submitLabel: string;
  danger?: boolean;
  isSubmitDisabled?: boolean;
  onConfirm: (values: FormValues) => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/**
 * A confirmation dialog. If `onConfirm` rejects, the dialog stays open and keeps the entered values. It cannot be
 * dismissed while the request is pending, because the server may already have acted on it.
 */
export function ConfirmDialog(props: ConfirmProps): ReactNode {
  const { title, submitLabel, danger, isSubmitDisabled, onConfirm, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [acceptsInput, setAcceptsInput] = useState(false);
  const isInFlight = useRef(false);
  const closeDialog = (): void => dialog.current?.close();
  const { mutate, isPending, error } = useMutation({
    mutationFn: (values: FormValues) => onConfirm(values).finally(() => (isInFlight.current = false)),
    onSuccess: closeDialog,
  });
  useEffect(() => {
    dialog.current?.showModal();
    const timer = setTimeout(() => setAcceptsInput(true), INPUT_DELAY_MS);
    return () => clearTimeout(timer);
  }, []);
  const submitValues = (values: FormValues): void => {
    if (isInFlight.current) return;
    isInFlight.current = true;
    mutate(values);
  };
  const isLocked = isPending || !acceptsInput;
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={(event) => isInFlight.current && event.preventDefault()}
      // Browsers ignore `preventDefault` on a repeated Escape, so the dialog is reopened.
      onClose={() => (isInFlight.current ? dialog.current?.showModal() : onClose())}
    >
      <form className="stack" onSubmit={createSubmitHandler(submitValues)}>
        <h2 id={id}>{title}</h2>
        {children}
        <ErrorNotice error={error} />
        {isPending && <Notice tone="info">Sending. This can no longer be cancelled.</Notice>}
        <div className="row end">
          <button type="button" className="button" disabled={isLocked} onClick={closeDialog}>
            Cancel
          </button>
          <button className={danger ? "button danger" : "button primary"} disabled={isLocked || isSubmitDisabled}>
            {submitLabel}
          </button>
        </div>
      </form>
    </dialog>
  );
}
