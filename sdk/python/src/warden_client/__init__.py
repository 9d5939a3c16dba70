"""The Python client of Warden. The framework adapters are in `openai_agents`, `langchain` and `pydantic_ai`."""

from ._agent_guard import GuardOptions, ToolOptions, get_current_decision
from ._client import AsyncWarden, Warden
from ._errors import NotExecuted, NoVerdict
from ._result import Result, explain
from ._wire import Approval, Decision, ItemResult, Reason

__all__ = [
    "Approval",
    "AsyncWarden",
    "Decision",
    "GuardOptions",
    "ItemResult",
    "NoVerdict",
    "NotExecuted",
    "Reason",
    "Result",
    "ToolOptions",
    "Warden",
    "explain",
    "get_current_decision",
]
