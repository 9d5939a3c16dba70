from bank import credential, get_facts, transfer, transfers_create
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langsmith import tracing_context

from warden_client.langchain import WardenMiddleware


class ScriptedModel(GenericFakeChatModel):
    """A scripted model, so that the example needs no API key."""

    def bind_tools(self, tools, **options):
        return self


tool_call = {"name": "transfers_create", "args": transfer, "id": "1"}
agent = create_agent(
    ScriptedModel(messages=iter([AIMessage("", tool_calls=[tool_call]), "Finished."])),
    tools=[transfers_create],
    middleware=[WardenMiddleware(credential=credential, tools={"transfers_create": {"facts": get_facts}})],
    checkpointer=InMemorySaver(),
)

with tracing_context(enabled=False):
    result = agent.invoke({"messages": ["Pay Acme's invoice."]}, {"configurable": {"thread_id": "1"}})
print("Waiting for approval in Warden." if "__interrupt__" in result else result["messages"][-1].text)
