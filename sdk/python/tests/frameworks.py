"""Runs one agent with a scripted model in each framework, behind a common interface.

`start` and `resume` build a new adapter, as a restarted process would, and return True if the run is paused.
`resume` approves every pause in the framework.
"""

import asyncio
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from pydantic_ai.models.function import FunctionModel

from warden_client.langchain import WardenMiddleware
from warden_client.openai_agents import guard_agent
from warden_client.pydantic_ai import WardenCapability

INSTRUCTIONS = "You pay invoices."
PROMPT = "Pay the invoice."

agents.set_tracing_disabled(True)


@dataclass
class AgentRun:
    tools: list
    get_tool_calls: Any
    """Receives the model's input. Returns the next `(name, args)` pairs, or none for a final message."""
    options: dict
    state: Any = None


class OpenAiRun(AgentRun):
    def build_agent(self):
        def create_response(call):
            calls = [function_call(name, args, call_id=str(uuid4())) for name, args in self.get_tool_calls(call.input)]
            return calls or [assistant_message("Finished.")]

        model = ScriptedModel([ModelStep.respond(create_response)] * 9)
        tools = [agents.function_tool(tool) for tool in self.tools]
        return guard_agent(agents.Agent("payer", instructions=INSTRUCTIONS, model=model, tools=tools), **self.options)

    async def run_agent(self, agent, agent_input):
        result = await agents.Runner.run(agent, agent_input)
        self.state = result.to_state().to_string()
        return bool(result.interruptions)

    def start(self):
        return asyncio.run(self.run_agent(self.build_agent(), PROMPT))

    def resume(self):
        agent = self.build_agent()
        state = asyncio.run(agents.RunState.from_string(agent, self.state))
        for interruption in state.get_interruptions():
            state.approve(interruption)
        return asyncio.run(self.run_agent(agent, state))


class ScriptedChatModel(BaseChatModel):
    get_tool_calls: Any
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        calls = self.get_tool_calls([message.content for message in messages])
        message = AIMessage("", tool_calls=[{"name": name, "args": args, "id": str(uuid4())} for name, args in calls])
        return ChatResult(generations=[ChatGeneration(message=message)])


class LangChainRun(AgentRun):
    def invoke_graph(self, model, middleware, graph_input, config):
        agent = create_agent(
            model, self.tools, system_prompt=INSTRUCTIONS, middleware=[middleware], checkpointer=self.state
        )
        return asyncio.run(agent.ainvoke(graph_input, config))

    def run_agent(self, graph_input):
        model, config = ScriptedChatModel(get_tool_calls=self.get_tool_calls), {"configurable": {"thread_id": "thread"}}
        return "__interrupt__" in self.invoke_graph(model, WardenMiddleware(**self.options), graph_input, config)

    def start(self):
        self.state = InMemorySaver()
        return self.run_agent({"messages": [SystemMessage(INSTRUCTIONS), PROMPT]})

    def resume(self):
        return self.run_agent(Command(resume=True))


class LangGraphRun(LangChainRun):
    def invoke_graph(self, model, middleware, graph_input, config):
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(self.tools, wrap_tool_call=middleware.wrap_tool_call))
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
        return graph.compile(self.state).invoke(graph_input, config)


class PydanticAiRun(AgentRun):
    def run_agent(self, *prompt, **options):
        def create_response(messages, info):
            calls = self.get_tool_calls(
                [part.content for message in messages if message.kind == "request" for part in message.parts]
            )
            parts = [pydantic_ai.ToolCallPart(name, args) for name, args in calls]
            return pydantic_ai.ModelResponse(parts or [pydantic_ai.TextPart("Finished.")])

        agent = pydantic_ai.Agent(
            FunctionModel(create_response),
            instructions=INSTRUCTIONS,
            tools=self.tools,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[WardenCapability(**self.options)],
        )
        self.state = asyncio.run(agent.run(*prompt, **options))
        return isinstance(self.state.output, pydantic_ai.DeferredToolRequests)

    def start(self):
        return self.run_agent(PROMPT)

    def resume(self):
        results = pydantic_ai.DeferredToolResults(
            approvals={call.tool_call_id: True for call in self.state.output.approvals}
        )
        return self.run_agent(message_history=self.state.all_messages(), deferred_tool_results=results)
