/** The policy entry under which the MCP proxy submits a call to a tool that the policy does not list. */
export const UNLISTED_TOOL = "unlisted_tool";
