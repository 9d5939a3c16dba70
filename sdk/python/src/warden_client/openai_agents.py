"""Guards the tools of an OpenAI Agents SDK agent."""

import copy
import inspect
from typing import Any, Unpack, override

from agents import Agent, AgentHooks, FunctionTool, ModelBehaviorError, RunContextWrapper, Tool, TResponseInputItem
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from ._agent_guard import AgentGuard, GuardOptions, ToolRequest
from ._errors import NotExecuted
from ._formatting import format_text, parse_json_text

__all__ = ["guard_agent"]


def guard_agent[Context](agent: Agent[Context], **options: Unpack[GuardOptions]) -> Agent[Context]:
    """Guards the function tools of `agent` in place, and returns it. A `review` interrupts the run."""
    guard = AgentGuard(options)
    for server in agent.mcp_servers:
        if not guard.is_excluded(server.name):
            raise TypeError(
                f"The MCP server {server.name!r} cannot be guarded in process. "
                "Put it behind `warden proxy`, and list its name in `exclude`."
            )
    agent.tools = [tool if guard.is_excluded(tool.name) else _guard_tool(tool, guard) for tool in agent.tools]
    agent.hooks = _PromptRecorder(guard, agent.hooks or AgentHooks())
    return agent


def _guard_tool(tool: Tool, guard: AgentGuard) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise TypeError(
            f"The tool {tool.name!r} is not a function tool, so it cannot be guarded. List it in `exclude`."
        )
    # The SDK converts a tool's exception to a return value, which would be reported as `succeeded`.
    raising_tool = set_function_tool_failure_error_function(copy.copy(tool), None)

    def create_request(context: RunContextWrapper[Any], args: dict[str, Any]) -> ToolRequest:
        # Strict mode requires every property, so the model sends null for an argument that it omits.
        present_args = {name: value for name, value in args.items() if value is not None}
        return ToolRequest(tool.name, present_args if tool.strict_json_schema else args, context)

    async def check_approval(context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        if await _check_own_approval(tool, context, args, call_id):
            return True
        return await guard.check_review(create_request(context, args))

    async def invoke_tool(context: ToolContext[Any], arguments: str) -> object:
        async def execute_tool(is_write: bool) -> object:
            try:
                return await (raising_tool if is_write else tool).on_invoke_tool(context, arguments)
            except ModelBehaviorError as error:
                if error.message.partition(":")[0] == f"Invalid JSON input for tool {tool.name}":
                    raise NotExecuted("The arguments do not match the tool's parameters.") from error
                raise

        args = parse_json_text(arguments or "{}")
        if not isinstance(args, dict):
            return "The arguments must be a JSON object. Nothing was done."
        reply = await guard.call_tool(create_request(context, args), execute_tool, format_text)
        return reply.value if reply.kind == "value" else reply.text

    guarded_tool = copy.copy(tool)
    guarded_tool.on_invoke_tool = invoke_tool
    guarded_tool.needs_approval = check_approval
    # A denial is text, which does not match an output schema. `tool` still validates its own output.
    guarded_tool.output_json_schema = guarded_tool._output_type_adapter = None
    return guarded_tool


async def _check_own_approval(
    tool: FunctionTool, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str
) -> bool:
    if not callable(tool.needs_approval):
        return tool.needs_approval
    # As in the SDK: if validation changes the arguments, the callback cannot inspect what would be executed.
    prepare_arguments = getattr(tool.on_invoke_tool, "prepare_arguments", None)
    if prepare_arguments and (prepared := prepare_arguments(format_text(args), tool.name)) and not prepared.unchanged:
        return True
    result = tool.needs_approval(context, args, call_id)
    return bool(await result if inspect.isawaitable(result) else result)


class _PromptRecorder(AgentHooks[Any]):
    """Records the prompts of each model call, and forwards every event to the agent's own hooks."""

    def __init__(self, guard: AgentGuard, own_hooks: AgentHooks[Any]) -> None:
        self._guard = guard
        self._own_hooks = own_hooks
        for name in dir(own_hooks):
            if name.startswith("on_") and name != "on_llm_start":
                setattr(self, name, getattr(own_hooks, name))

    @override
    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        prompts = [("system", system_prompt or "")] + [
            (str(role), format_text(item.get("content")))
            for item in input_items
            if (role := item.get("role")) in {"system", "developer", "user"}
        ]
        await self._guard.record_prompts(context, prompts)
        await self._own_hooks.on_llm_start(context, agent, system_prompt, input_items)
