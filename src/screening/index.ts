export { buildAccountFinder, type AccountFinder } from "./account-index.ts";
export { compareLists, type ListChanges } from "./changes.ts";
export { toIdentifierKey } from "../gate/payments/account.ts";
export { formatList, loadList, parseList, type ListEntry } from "./list.ts";
export { buildScreener, type Screener } from "./screener.ts";
