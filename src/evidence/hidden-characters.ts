const INVISIBLE = String.raw`[\p{Cf}\p{Co}\p{Cs}\p{Default_Ignorable_Code_Point}\0-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]`;
const TERMINAL_ESCAPE = String.raw`\x1b\[[0-9;?]{0,32}[A-Za-z]`;
const HIDDEN = new RegExp(`${TERMINAL_ESCAPE}|${INVISIBLE}`, "gu");

const JOINING_CHARACTER = String.raw`[\p{sc=Arab}\p{sc=Deva}\p{sc=Beng}\p{sc=Mlym}\p{sc=Sinh}\p{sc=Knda}\p{sc=Telu}\p{Extended_Pictographic}]`;
/** A single joiner or variation selector where Persian or Indic spelling, or an emoji, requires one. */
const REQUIRED_JOINER = new RegExp(
  String.raw`(?<=${JOINING_CHARACTER}[\ufe0f\p{Emoji_Modifier}]?)[\u200c\u200d](?=${JOINING_CHARACTER})|(?<=\p{Extended_Pictographic})\ufe0f`,
  "uy",
);

/** Unicode tag characters mirror ASCII, and models read them. Their only valid use, a regional flag, needs at most six. */
const TAG_MESSAGE = /[\u{e0020}-\u{e007e}]{8}/u;

/** Removes invisible characters and terminal escape sequences from `text`. */
export function removeHiddenCharacters(text: string): string {
  return text.replace(HIDDEN, (hidden: string, offset: number) => {
    REQUIRED_JOINER.lastIndex = offset;
    return REQUIRED_JOINER.test(text) ? hidden : "";
  });
}

export function hasHiddenMessage(text: string): boolean {
  return TAG_MESSAGE.test(text);
}
