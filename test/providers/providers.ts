// Each provider's own MCP server, with a mock of the API routes that its preset uses.
import { join } from "node:path";
import { ROOT } from "../support/root.ts";

export interface MockRequest {
  path: string;
  query: URLSearchParams;
  body: any;
  /** The number of payments that the mock has executed. */
  paymentCount: number;
}

export interface Provider {
  preset: string;
  command: string[];
  env: Record<string, string>;
  /** Each `index` from 1 to 9 names a different payee and invoice. `amount` is in whole dollars. */
  createCall(index: number, amount: number): { name: string; arguments: Record<string, unknown> };
  paymentRoute: RegExp;
  createPayment(id: string, request: MockRequest): object;
  refusal: { status: number; body: object };
  outageBody: object;
  /** Returns the response to any other route, or undefined for status 404. */
  read(request: MockRequest): unknown;
}

const MODULES = join(import.meta.dirname, "node_modules");
const LOOPBACK = join(import.meta.dirname, "loopback");
const NODE = [process.execPath, "--require", join(LOOPBACK, "preload.cjs")];
const INDEXES = [1, 2, 3, 4, 5, 6, 7, 8, 9];
const getIndex = (text: string) => Number(/(\d)\D*$/.exec(text)?.[1]);

const stripe: Provider = {
  preset: "stripe",
  command: [...NODE, join(MODULES, "@stripe/mcp/dist/index.js"), "--tools=all"],
  env: { STRIPE_SECRET_KEY: "sk_test_mock" },
  createCall: (index, amount) => ({
    name: "create_refund",
    arguments: { payment_intent: `pi_${index}`, amount: amount * 100 },
  }),
  paymentRoute: /^\/v1\/refunds$/,
  createPayment: (id) => ({ id, object: "refund", status: "succeeded" }),
  refusal: { status: 400, body: { error: { type: "invalid_request_error", code: "charge_disputed" } } },
  outageBody: { error: { type: "api_error" } },
  read({ path, paymentCount }) {
    if (path === "/v1/balance")
      return { available: [{ currency: "usd", amount: 9_000_000 - paymentCount }], pending: [] };
    const data = INDEXES.map((index) => ({
      id: `pi_${index}`,
      currency: "usd",
      amount_received: 900_000,
      customer: `cus_${index}`,
      last_payment_error: null,
    }));
    return path === "/v1/payment_intents" ? { object: "list", data } : undefined;
  },
};

const square: Provider = {
  preset: "square",
  command: [...NODE, join(MODULES, "square-mcp-server/dist/index.js"), "start"],
  env: { ACCESS_TOKEN: "mock-access-token", SANDBOX: "true" },
  createCall: (index, amount) => ({
    name: "make_api_request",
    arguments: {
      service: "refunds",
      method: "payment",
      // A model makes up a new key for each attempt.
      request: {
        idempotency_key: crypto.randomUUID(),
        payment_id: `PAYMENT${index}`,
        amount_money: { amount: amount * 100, currency: "USD" },
      },
    },
  }),
  paymentRoute: /^\/v2\/refunds$/,
  createPayment: (id, { body }) => ({ refund: { id, status: "PENDING", amount_money: body.amount_money } }),
  refusal: { status: 400, body: { errors: [{ category: "REFUND_ERROR", code: "PAYMENT_NOT_REFUNDABLE" }] } },
  outageBody: { errors: [{ category: "API_ERROR", code: "INTERNAL_SERVER_ERROR" }] },
  read: ({ path }) => ({
    payment: {
      id: `PAYMENT${getIndex(path)}`,
      customer_id: `CUSTOMER${getIndex(path)}`,
      total_money: { amount: 900_000, currency: "USD" },
    },
  }),
};

const createGuid = (prefix: string, index: number) => `${prefix.repeat(8)}-0000-4000-8000-00000000000${index}`;

const xero: Provider = {
  preset: "xero",
  command: [...NODE, join(MODULES, "@xeroapi/xero-mcp-server/dist/index.js")],
  env: { XERO_CLIENT_BEARER_TOKEN: "mock-bearer-token" },
  createCall: (index, amount) => ({
    name: "create-payment",
    arguments: { invoiceId: createGuid("a", index), accountId: createGuid("b", 1), amount },
  }),
  paymentRoute: /\/Payments$/,
  createPayment: (id, { body }) => ({ Payments: [{ PaymentID: id, Amount: body.Amount, Status: "AUTHORISED" }] }),
  refusal: { status: 400, body: { ErrorNumber: 10, Type: "ValidationException" } },
  outageBody: { Title: "An error occurred" },
  read({ path, query, paymentCount }) {
    if (path === "/connections") return [{ tenantId: "tenant" }];
    if (path.endsWith("/Organisation")) return { Organisations: [{ OrganisationID: "tenant", ShortCode: "!mock" }] };
    // Three invoices a page, so that a lookup needs several pages.
    const pageIndexes = INDEXES.filter((index) => Math.ceil(index / 3) === Number(query.get("page")));
    return {
      Invoices: pageIndexes.map((index) => ({
        InvoiceID: createGuid("a", index),
        InvoiceNumber: `INV-${index}`,
        Contact: { ContactID: createGuid("c", index), Name: `Supplier ${index} (UK) Ltd` },
        CurrencyCode: "USD",
        Total: 9000,
        AmountPaid: paymentCount,
      })),
    };
  },
};

const paypal: Provider = {
  preset: "paypal",
  command: [...NODE, join(import.meta.dirname, "paypal-server.js")],
  env: { PAYPAL_ACCESS_TOKEN: "mock-access-token" },
  createCall: (index, amount) => ({
    name: "create_refund",
    arguments: { capture_id: `CAPTURE000000000${index}`, amount: { currency_code: "USD", value: `${amount}.00` } },
  }),
  paymentRoute: /\/refund$/,
  createPayment: (id) => ({ id, status: "COMPLETED" }),
  refusal: { status: 422, body: { name: "UNPROCESSABLE_ENTITY", details: [{ issue: "REFUND_TIME_LIMIT_EXCEEDED" }] } },
  outageBody: { name: "INTERNAL_SERVER_ERROR" },
  read({ query }) {
    const id = query.get("transaction_id");
    const amount = { currency_code: "USD", value: "9000.00" };
    const info = { transaction_id: id, paypal_account_id: `PAYER${getIndex(id)}`, transaction_amount: amount };
    return { transaction_details: [{ transaction_info: info }] };
  },
};

const alpaca: Provider = {
  preset: "alpaca",
  command: [join(ROOT, ".cache/providers-venv/bin/alpaca-mcp-server")],
  env: {
    ALPACA_API_KEY: "mock-api-key",
    ALPACA_SECRET_KEY: "mock-secret-key",
    PYTHONPATH: LOOPBACK,
    PYTHONPYCACHEPREFIX: join(ROOT, ".cache/providers-pycache"),
    FASTMCP_CHECK_FOR_UPDATES: "off",
  },
  createCall: (index, amount) => ({
    name: "place_stock_order",
    arguments: { symbol: `ACME${index}`, side: "buy", qty: String(amount / 5) },
  }),
  paymentRoute: /^\/v2\/orders$/,
  createPayment: (id, { body }) => ({ id, symbol: body.symbol, status: "accepted", failed_at: null }),
  refusal: { status: 403, body: { code: 40310000, message: "insufficient buying power" } },
  outageBody: { message: "internal server error" },
  read({ path, query }) {
    if (path === "/v2/account") return { currency: "USD", cash: "90000" };
    if (path.startsWith("/v2/assets/")) return { name: `Acme ${getIndex(path)} Common Stock` };
    return path === "/v2/stocks/trades/latest" ? { trades: { [query.get("symbols")]: { p: 5 } } } : undefined;
  },
};

export const PROVIDERS = [stripe, square, xero, paypal, alpaca];
