// PayPal's package exports its MCP server as a class, with no command.
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { PayPalAgentToolkit } from "@paypal/agent-toolkit/mcp";

const actions = { payments: { createRefund: true }, transactions: { list: true }, orders: { capture: true } };
const configuration = { actions, context: { sandbox: true } };
const server = new PayPalAgentToolkit({ accessToken: process.env.PAYPAL_ACCESS_TOKEN, configuration });
await server.connect(new StdioServerTransport());
