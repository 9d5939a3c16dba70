from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from bank import credential, get_facts, transfer, transfers_create

from warden_client.openai_agents import guard_agent

set_tracing_disabled(True)
# A scripted model, so that the example needs no API key.
model = ScriptedModel([[function_call("transfers_create", transfer, call_id="1")], [assistant_message("Finished.")]])

agent = Agent(name="payer", model=model, tools=[function_tool(transfers_create)])
guard_agent(agent, credential=credential, tools={"transfers_create": {"facts": get_facts}})

result = Runner.run_sync(agent, "Pay Acme's invoice.")
print("Waiting for approval in Warden." if result.interruptions else result.final_output)
