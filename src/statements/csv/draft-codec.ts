import { decodeFields, encodeFields, type Codec } from "../../shared/record.ts";
import type { Draft } from "./drafts.ts";

const FIRST_REF_INDEX = 22;

export const DRAFT_CODEC: Codec<Draft> = {
  encode: (draft) =>
    encodeFields([
      draft.line,
      draft.sheet,
      draft.bankRef,
      draft.text,
      draft.payee,
      draft.payeeAccount,
      draft.iban,
      draft.account,
      draft.amountText,
      draft.number,
      draft.isNegative ? "1" : "",
      draft.isMinorUnits ? "1" : "",
      draft.side,
      draft.direction,
      draft.type,
      draft.currency,
      draft.date,
      draft.status,
      draft.balance,
      draft.instructed?.[0],
      draft.instructed?.[1],
      draft.label,
      ...draft.refs,
    ]),
  decode(record) {
    const fields = decodeFields(record);
    return {
      line: Number(fields[0]),
      sheet: fields[1] || undefined,
      bankRef: fields[2] || undefined,
      text: fields[3]!,
      payee: fields[4]!,
      payeeAccount: fields[5]!,
      iban: fields[6]!,
      account: fields[7]!,
      amountText: fields[8]!,
      number: fields[9]!,
      isNegative: fields[10] !== "",
      isMinorUnits: fields[11] !== "",
      side: (fields[12] || undefined) as Draft["side"],
      direction: fields[13]!,
      type: fields[14]!,
      currency: fields[15]!,
      date: fields[16]!,
      status: fields[17] as Draft["status"],
      balance: fields[18]!,
      instructed: fields[19] ? [fields[19], fields[20]!] : undefined,
      label: (fields[21] || undefined) as Draft["label"],
      refs: fields.slice(FIRST_REF_INDEX),
    };
  },
};
