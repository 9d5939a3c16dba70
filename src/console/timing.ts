/** The pause in typing after which a field's value is sent. */
export const DEBOUNCE_MS = 300;

/** Longer than the interval of a double tap, whose second tap may activate a button of the dialog that the first opened. */
export const INPUT_DELAY_MS = 700;
