// Detects the columns and sheets of a user's table that are not read but could hold names or accounts.
import { normalizeKeyword } from "../tabular/header.ts";
import { isGlobalIdentifier } from "./identifier.ts";

/** Matches the normalized heading of a column that describes an entry and does not identify a party. */
const METADATA_HEADING = new RegExp(
  `^(?:note|comment|remark|reason|description|address|street|listed|added|created|updated|blocked(?:on|at|since)|` +
    `date|source|program|risk|category|phone|tel|fax|passport|tax|vat|bemerkung|kommentar|grund|motif|motivo)|` +
    `(?:type|status|currency|manager|country|by|date|notes?|comments?|reason|city|town|state|region|postcode|` +
    `postalcode|zip|zipcode|department|team|level|priority|score|case|caseid|casenumber|ticket|url|website|title|` +
    `position|gender|placeofbirth|list|regime|authority|jurisdiction|active|expires|until|amount)$|^(?:owner|no|nr|row)$`,
);
const METADATA_SHEET = /^(?:note|readme|instruction|cover|about|info|help|legend|changelog|history|summary)/;
const DATE_OR_AMOUNT = /^(?:\d{4}-\d\d-\d\d.*|\d\d?[./-]\d\d?[./-]\d{2,4}|-?[\d,. ]*[.,]\d\d?)$/;
const FLAG = /^(?:y|n|x|yes|no|true|false|none|n\/a|null|unknown)$/i;
/** Longer text is prose. */
const MAX_NAME_WORDS = 12;

/** Whether `cell` could be a name or an account. */
function couldIdentifyParty(cell: string): boolean {
  if (FLAG.test(cell) || DATE_OR_AMOUNT.test(cell)) return false;
  return /\p{L}{2}|\d(?:[ -]?\d){5}/u.test(cell) && cell.split(/\s+/, MAX_NAME_WORDS + 1).length <= MAX_NAME_WORDS;
}

/** Unlike `isGlobalIdentifier`, it does not accept a BIC, because a word in capitals can have that form. */
function isAccount(cell: string): boolean {
  return cell.length > 11 && isGlobalIdentifier(cell);
}

/** Returns an error message if `cell`, in the unread column `heading`, could be a name or an account. */
export function checkUnreadCell(heading: string, cell: string): string | undefined {
  const keyword = normalizeKeyword(heading);
  if (/^(?:note|comment)/.test(keyword)) return undefined;
  if (!(METADATA_HEADING.test(keyword) ? isAccount(cell) : couldIdentifyParty(cell))) return undefined;
  const column = heading === "" ? "a column with no heading" : `the column "${heading}"`;
  return (
    `${column} would be ignored, but its value ${JSON.stringify(cell.slice(0, 80))} could be a name or an account. ` +
    'Move such values to the name, aliases or account column. Otherwise remove the column, or start its heading with "Note".'
  );
}

/** Returns an error message if the sheet `name`, which has no recognized header, could hold names or accounts. */
export function checkUnreadSheet(name: string, cells: string[]): string | undefined {
  const value = cells.find(METADATA_SHEET.test(normalizeKeyword(name)) ? isAccount : couldIdentifyParty);
  if (value === undefined) return undefined;
  return (
    `would be ignored, but its value ${JSON.stringify(value.slice(0, 80))} could be a name or an account. ` +
    'Give it a header row with "name" or "account". Otherwise remove the sheet, or start its name with "Notes".'
  );
}
