"""Guards the tools of a Pydantic AI agent."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack, override

from pydantic_ai import ApprovalRequired, CallDeferred, RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import to_jsonable_python

from ._agent_guard import AgentGuard, GuardOptions, ToolRequest
from ._errors import NotExecuted
from ._formatting import format_text
from ._wire import to_json_value

__all__ = ["WardenCapability"]


class WardenCapability(AbstractCapability[Any]):
    """Guards every tool of an agent. A `review` ends the run with `DeferredToolRequests`."""

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        super().__init__()
        self._guard = AgentGuard(options)

    @override
    def get_ordering(self) -> CapabilityOrdering:
        # No other wrapper may change a call after the decision.
        return CapabilityOrdering(position="innermost")

    @override
    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GuardedToolset(toolset, self._guard)


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    guard: AgentGuard

    @override
    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if self.guard.is_excluded(name):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)

        async def execute_tool(is_write: bool) -> object:
            try:
                return await self.wrapped.call_tool(name, tool_args, ctx, tool)
            except ApprovalRequired as error:
                if is_write:
                    raise NotExecuted("The tool requested an approval of its own.") from error
                raise

        await self.guard.record_prompts(ctx, _extract_prompts(ctx.messages))
        request = ToolRequest(name, _convert_args(tool_args, tool.tool_def.parameters_json_schema), ctx)
        reply = await self.guard.call_tool(request, execute_tool, _format_output, _get_return_value)
        if reply.kind == "pending":
            raise ApprovalRequired(reply.get_pause_metadata())
        if isinstance(reply.error, CallDeferred):
            raise reply.error
        if isinstance(reply.error, NotExecuted) and isinstance(reply.error.__cause__, ApprovalRequired):
            raise reply.error.__cause__
        if reply.kind == "error":
            raise ToolFailed(reply.text)
        if reply.kind == "value":
            return reply.value
        if isinstance(reply.value, ToolReturn):
            return replace(reply.value, return_value=reply.text, content=None)
        return reply.text


def _convert_args(tool_args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Converts the validated arguments, which the tool receives, to the JSON shape that the model sends."""
    properties = schema.get("properties", {})
    args: Any = {name: _convert_value(value) for name, value in tool_args.items()}
    # The fields of a tool's only parameter are the top-level properties, if that parameter is a model.
    if len(args) == 1 and args.keys().isdisjoint(properties) and isinstance(fields := next(iter(args.values())), dict):
        args = fields
    # Validation sets an omitted optional argument to None.
    return {name: value for name, value in args.items() if value is not None or name in schema.get("required", ())}


def _convert_value(value: object) -> object:
    try:
        return to_json_value(value)
    except TypeError, ValueError:
        return to_jsonable_python(value, by_alias=True, fallback=str)


def _get_return_value(output: object) -> object:
    return output.return_value if isinstance(output, ToolReturn) else output


def _format_output(output: object) -> str:
    content = output.content if isinstance(output, ToolReturn) else None
    return format_text(_get_return_value(output)) + (f"\n\n{format_text(content)}" if content else "")


def _extract_prompts(messages: list[ModelMessage]) -> Iterable[tuple[str, str]]:
    for message in messages:
        if isinstance(message, ModelRequest):
            yield "system", message.instructions or ""
            for part in message.parts:
                if isinstance(part, SystemPromptPart | UserPromptPart):
                    yield "user" if isinstance(part, UserPromptPart) else "system", format_text(part.content)
