import { normalizeKeyword } from "../tabular/table.ts";

export type BookingStatus = "booked" | "pending" | "not_executed" | "returned" | "unrecognized";

/** ISO 20022 status codes, and the words that exports use in the main European languages. */
const STATUS_WORDS: Record<Exclude<BookingStatus, "unrecognized">, string> = {
  booked: `book, acsc, accc, booked, posted, paid, completed, complete, succeeded, success, successful, settled, cleared,
    executed, processed, done, ok, sent, reconciled, unreconciled, confirmed, final, captured, available, closed, delivered,
    gebucht, umsatz gebucht, ausgefuhrt, abgeschlossen, bezahlt, erledigt, verbucht, comptabilise, comptabilisee, execute,
    executee, effectue, effectuee, termine, terminee, paye, realise, contabilizado, ejecutado, ejecutada, completado,
    completada, pagado, realizado, realizada, liquidado, contabilizzato, contabilizzata, eseguito, eseguita, completato,
    completata, pagato, geboekt, uitgevoerd, voltooid, verwerkt, betaald, geaccepteerd, concluido, executado, efetuado, pago, bokford,
    bokfort, utford, utfort, bogfort, udfort, gennemfort, toteutunut, zaksiegowana, zrealizowana, zrealizowany, zakonczono, provedeno, zauctovano`,
  pending: `pdng, futr, acsp, actc, accp, acwc, rcvd, pending, processing, in process, in progress, in transit, scheduled,
    authorized, authorised, hold, on hold, reserved, submitted, initiated, uncleared, queued, vorgemerkt, umsatz vorgemerkt,
    ausstehend, offen, in bearbeitung, en attente, en cours, a venir, pendiente, en proceso, retenido, in attesa, in sospeso,
    non contabilizzato, autorizzato, in behandeling, in afwachting, gereserveerd, pendente, reserverad, reserverat, reservert, venter,
    afventer, odottaa, oczekujaca, oczekujace, blokada, cekajici`,
  not_executed: `rjct, canc, info, failed, failure, declined, denied, rejected, refused, canceled, cancelled, void, voided,
    reverted, expired, abgelehnt, abgewiesen, fehlgeschlagen, abgebrochen, nicht ausgefuhrt, rejete, rejetee, refuse, refusee, annule,
    annulee, echoue, echec, rechazado, rechazada, cancelado, cancelada, anulado, anulada, fallido, denegado, rifiutato, rifiutata, respinto, annullato,
    annullata, fallito, geweigerd, afgewezen, geannuleerd, mislukt, rejeitado, recusado, avvisad, makulerad, afvist, avvist,
    hylatty, odrzucona, odrzucony, anulowana, zamitnuto`,
  returned: `rtrn, rvsd, returned, reversed, storniert, zuruckgebucht, retourne, devuelto, devuelta, stornato,
    gestorneerd, teruggeboekt, devolvido, estornado`,
};

const STATUSES = new Map(
  Object.entries(STATUS_WORDS).flatMap(([status, words]) =>
    words.split(",").map((word) => [normalizeKeyword(word), status as BookingStatus] as const),
  ),
);

/** Classifies an entry's status. An empty status means booked. */
export function parseStatus(text: string): BookingStatus {
  return text === "" || text === "BOOK" ? "booked" : (STATUSES.get(normalizeKeyword(text)) ?? "unrecognized");
}
