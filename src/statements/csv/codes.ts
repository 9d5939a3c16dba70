import { normalizeKeyword } from "../../tabular/table.ts";
import type { Side } from "../entry.ts";

const DEBIT_WORD =
  /^(?:d|dr|db|dbit|debit|debet|debito|debe|dare|s|soll|af|out|outgoing|withdrawal|belastung|ausgang|cargo|addebito|uscita|sortie|saida|uttag|ut|obciazenie|outflow|terheles|kiadas)$/;
const CREDIT_WORD =
  /^(?:cr|crdt|credit|credito|k|kredit|h|haben|haber|avere|bij|in|incoming|deposit|g|gutschrift|eingang|abono|ingreso|accredito|entrata|entree|entrada|insattning|inn|uznanie|inflow|jovairas|bevetel)$/;
const FEE_WORD =
  /\b(?:fees?|charges?|chrg|commissions?|\w*gebuhr(?:en)?|\w*entgelte?|spesen|frais|comision(?:es)?|commission[ei]|spese|kosten|comissao|\w*avgift|gebyr|prowizja|oplata|poplatek)\b/;
const RETURN_WORD =
  /\b(?:revers(?:al|ed)|return(?:ed)?|refund|storno|retoure?|ruck(?:buchung|uberweisung|lastschrift)|rejet|annulation|devolucion|terugboeking|estorno|zwrot)\b/;

function removeAccents(text: string): string {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

export function mentionsFee(text: string): boolean {
  return FEE_WORD.test(removeAccents(text));
}

export function mentionsReturn(text: string): boolean {
  return RETURN_WORD.test(removeAccents(text));
}

export function normalizeDirection(cell: string): string {
  return cell === "-" ? "d" : cell === "+" ? "cr" : normalizeKeyword(cell);
}

export function isDirectionCode(code: string): boolean {
  return DEBIT_WORD.test(code) || CREDIT_WORD.test(code) || /^[abc]$/.test(code);
}

/**
 * Returns the side that `code` stands for. Some letters depend on the other codes in the file, `fileCodes`: "A" is "af"
 * beside "B", but "avere" beside "D" and "abono" beside "C", which is then "cargo".
 */
export function parseDirection(code: string, fileCodes: ReadonlySet<string>): Side | undefined {
  if (code === "a")
    return fileCodes.has("b") ? "debit" : fileCodes.has("d") || fileCodes.has("c") ? "credit" : undefined;
  if (code === "b") return fileCodes.has("a") ? "credit" : fileCodes.has("g") ? "debit" : undefined;
  if (code === "c") return fileCodes.has("a") ? "debit" : "credit";
  return DEBIT_WORD.test(code) ? "debit" : CREDIT_WORD.test(code) ? "credit" : undefined;
}
