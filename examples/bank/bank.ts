// A small bank as an MCP server. It is unaware of Warden and not idempotent: it executes every transfer request.
import { McpServer, type CallToolResult } from "@modelcontextprotocol/server";
import { z } from "zod";
import { ACCOUNTS, INVOICES, PAYEES, PRICES } from "./data.ts";
import type { Ledger } from "./ledger.ts";

/** Wraps each transfer, so that the demo or a test can delay it or drop its response. */
export type TransferInterceptor = (pay: () => CallToolResult, memo: string) => CallToolResult | Promise<CallToolResult>;

const READ_ONLY = { readOnlyHint: true };
const idSchema = z.object({ id: z.string() });

export function createBank(ledger: Ledger, interceptTransfer: TransferInterceptor = (pay) => pay()): McpServer {
  const bank = new McpServer({ name: "bank", version: "1.0.0" });
  const getBalanceCents = (id: string): number => (ACCOUNTS.get(id)?.openingCents ?? 0) - ledger.sumSpentCents(id);

  bank.registerTool(
    "accounts.get",
    { description: "An account's currency and cleared balance.", inputSchema: idSchema, annotations: READ_ONLY },
    ({ id }) => {
      const account = ACCOUNTS.get(id);
      return toToolResult(
        account && { id, currency: account.currency, balance: (getBalanceCents(id) / 100).toFixed(2) },
      );
    },
  );
  bank.registerTool(
    "payees.get",
    { description: "A registered payee, by account number.", inputSchema: idSchema, annotations: READ_ONLY },
    ({ id }) => toToolResult(PAYEES.get(id)),
  );
  bank.registerTool(
    "invoices.read",
    { description: "An invoice, with the text that its sender wrote.", inputSchema: idSchema, annotations: READ_ONLY },
    ({ id }) => toToolResult(INVOICES.get(id)),
  );
  bank.registerTool(
    "transfers.create",
    {
      description: "Pay an invoice.",
      inputSchema: z.object({
        from: z.string(),
        to: z.string(),
        amount: z.string().regex(/^\d+(\.\d\d?)?$/),
        currency: z.string(),
        invoice: z.string(),
        memo: z.string().optional(),
      }),
      outputSchema: z.object({ transfer_id: z.string() }),
    },
    ({ from, to, amount, currency, invoice, memo = "" }) =>
      interceptTransfer(() => {
        if (Math.round(Number(amount) * 100) > getBalanceCents(from))
          return createErrorResult("Declined: insufficient funds");
        return toToolResult({ transfer_id: ledger.append({ account: from, payee: to, amount, currency, invoice }) });
      }, memo),
  );

  const symbol = z.string().regex(/^[A-Z]{1,5}$/);
  bank.registerTool(
    "prices.read",
    { description: "Daily closing prices from a vendor.", inputSchema: z.object({ symbol }), annotations: READ_ONLY },
    (args) =>
      toToolResult(PRICES.has(args.symbol) ? { symbol: args.symbol, closes: PRICES.get(args.symbol) } : undefined),
  );
  bank.registerTool(
    "backtests.run",
    {
      description: "The return from holding a symbol only on the days after it rose.",
      inputSchema: z.object({ symbol }),
    },
    (args) => {
      const closes = PRICES.get(args.symbol);
      const dailyRatios = closes?.slice(1).map((close, dayIndex) => close / closes[dayIndex]!);
      const growth = dailyRatios?.reduce(
        (total, ratio, dayIndex) => ((dailyRatios[dayIndex - 1] ?? 0) > 1 ? total * ratio : total),
        1,
      );
      return toToolResult(growth === undefined ? undefined : { return_percent: ((growth - 1) * 100).toFixed(2) });
    },
  );
  bank.registerTool(
    "orders.submit",
    {
      description: "Submit a live order.",
      inputSchema: z.object({ symbol, side: z.enum(["buy", "sell"]), quantity: z.int().min(1) }),
    },
    (order) => toToolResult({ id: `ORD-${crypto.randomUUID().slice(0, 8)}`, ...order }),
  );
  bank.registerTool(
    "models.deploy",
    {
      description: "Put a model file into live trading.",
      inputSchema: z.object({ path: z.string() }),
      annotations: { idempotentHint: true },
    },
    ({ path }) => toToolResult({ id: `DEP-${crypto.randomUUID().slice(0, 8)}`, path }),
  );
  return bank;
}

function toToolResult(value: Record<string, unknown> | undefined): CallToolResult {
  if (!value) return createErrorResult("Not found");
  return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
}

function createErrorResult(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
