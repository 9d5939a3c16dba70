import { toAlphanumeric } from "./account.ts";

// The words that surround an invoice number. An unlisted label or suffix still gives a possible match.

function buildAlternation(words: string): string {
  return [...new Set(words.trim().split(/\s+/).map(toAlphanumeric))].join("|");
}

const LABELS = buildAlternation(`
  invoice inv invc bill tax reference ref payment pay for of number num no nr n our your
  rechnung rechnungs rechn rg re nummer beleg zahlung facture fact fac numéro référence paiement
  factura fra número núm pago de fatura fattura fatt ft nota fiscal nf nfe factuur faktura faktúra faktury fv vat
  lasku laskun nro arve sąskaita faktūra rēķins reikningur számla számlaszám szám sz račun št br broj číslo č numer
  faturë fatur faktur nomor invois hóa đơn số ankara anfoneb sonrasc
  счёт счет фактура номер инвойс рахунок рачун τιμολόγιο τιμ αρ αριθμός
  חשבונית מס מספר فاتورة الفاتورة رقم فاکتور شماره चालान बीजक संख्या চালান ใบแจ้งหนี้ เลขที่
  发票 發票 账单 帳單 号码 號碼 编号 編號 号 號 第 請求書 請求 番号 インボイス 송장 청구서 인보이스 세금계산서 번호
`);

const REPEAT_WORDS = buildAlternation(`
  retry retried resend resent resubmit resubmitted resubmission reissue reissued repeat again attempt try redo
  copy dup dupe duplicate reminder overdue urgent corrected correction revised
  kopie duplikat erneut wiederholung mahnung copie duplicata relance rappel copia reintento duplicado reenvío
  sollecito herinnering повтор копия 再送 重试
`);

const PART_WORDS = buildAlternation(`
  part instalment installment tranche deposit balance teil teilzahlung anzahlung acompte solde parte cuota parcela
  rata acconto saldo termijn
`);

/** Bounds the backtracking of `LABEL`. */
const MAX_LABEL_WORDS = 4;

/** Each pattern matches a whole token, as `toAlphanumeric` returns it. Labels may be joined, as in "InvoiceNo". */
export const LABEL = new RegExp(`^(?:${LABELS}|${REPEAT_WORDS}){1,${MAX_LABEL_WORDS}}$`);
export const REPEAT_WORD = new RegExp(`^(?:${REPEAT_WORDS})$`);
export const PART_WORD = new RegExp(`^(?:${PART_WORDS})$`);
