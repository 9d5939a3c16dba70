"""Guards the tools of a LangChain agent, or of a LangGraph `ToolNode`."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Unpack, override

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

from ._agent_guard import AgentGuard, GuardOptions, ToolRequest
from ._client import Warden
from ._errors import NotExecuted
from ._formatting import format_text, parse_json_text
from ._runtime import run_blocking

__all__ = ["WardenMiddleware"]

type _ToolOutput = ToolMessage | Command[Any]


class WardenMiddleware(AgentMiddleware[Any, Any]):
    """Guards every tool of an agent. A `review` interrupts the graph.

    List it last, so that no other middleware changes a call after the decision. For a `ToolNode`, pass the methods
    `wrap_tool_call` and `awrap_tool_call` as the parameters of the same names.
    """

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        super().__init__()
        options["warden"] = options.get("warden") or Warden()
        self._blocking_guard = AgentGuard(options, is_blocking=True)
        self._async_guard = AgentGuard(options)

    @override
    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run_blocking(self._blocking_guard.record_prompts(request.runtime, _extract_prompts([request.system_message])))
        return handler(request)

    @override
    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        await self._async_guard.record_prompts(request.runtime, _extract_prompts([request.system_message]))
        return await handler(request)

    @override
    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolOutput]
    ) -> _ToolOutput:
        async def call_handler(request: ToolCallRequest) -> _ToolOutput:
            return handler(request)

        return run_blocking(_call_tool(self._blocking_guard, request, call_handler))

    @override
    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolOutput]]
    ) -> _ToolOutput:
        return await _call_tool(self._async_guard, request, handler)


async def _call_tool(
    guard: AgentGuard, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolOutput]]
) -> _ToolOutput:
    name, args = request.tool_call["name"], request.tool_call["args"]
    if guard.is_excluded(name):
        return await handler(request)

    async def execute_tool(is_write: bool) -> _ToolOutput:
        if is_write:
            _validate_call(request)
        output = await handler(request)
        if is_write and any(message.status == "error" for message in _find_tool_messages(output)):
            raise RuntimeError(f"The tool {name!r} returned an error message: {_format_output(output)}")
        return output

    state = request.state
    messages = state.get("messages", []) if isinstance(state, dict) else getattr(state, "messages", state)
    await guard.record_prompts(request.runtime, _extract_prompts(messages))
    reply = await guard.call_tool(
        ToolRequest(name, args, request.runtime),
        execute_tool,
        _format_output,
        lambda output: parse_json_text(_format_output(output)),
    )
    # `interrupt` returns once for each earlier resume. Only an approval in Warden ends the pause.
    while reply.kind == "pending":
        interrupt(reply.get_pause_metadata())
    if isinstance(reply.error, GraphBubbleUp):
        raise reply.error
    if reply.kind == "error":
        return ToolMessage(reply.text, name=name, tool_call_id=request.tool_call["id"], status="error")
    if reply.kind == "fenced":
        for message in _find_tool_messages(reply.value):
            message.content = reply.text
    output: _ToolOutput = reply.value
    return output


def _validate_call(request: ToolCallRequest) -> None:
    """`ToolNode` reports invalid arguments in the same way as a `ValidationError` from a tool that has paid."""
    if request.tool is None:
        raise NotExecuted(f"The agent has no tool named {request.tool_call['name']!r}.")
    schema = request.tool.tool_call_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            schema.model_validate(request.tool_call["args"], by_name=True)
        except ValidationError as error:
            fields = ", ".join(".".join(map(str, issue["loc"])) for issue in error.errors())
            raise NotExecuted(f"These arguments do not match the tool's parameters: {fields}.") from error


def _find_tool_messages(output: object) -> list[ToolMessage]:
    match output:
        case ToolMessage():
            return [output]
        case Command(update={"messages": messages} | messages):
            return _find_tool_messages(messages)
        case list() | tuple():
            return [message for item in output for message in _find_tool_messages(item)]
    return []


def _format_output(output: object) -> str:
    return "\n\n".join(format_text(message.content) for message in _find_tool_messages(output))


def _extract_prompts(messages: Iterable[BaseMessage | None]) -> Iterable[tuple[str, str]]:
    for message in messages:
        if isinstance(message, HumanMessage | SystemMessage):
            yield "user" if isinstance(message, HumanMessage) else "system", message.text
