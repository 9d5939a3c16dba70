from bank import credential, get_facts, transfer, transfers_create
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from warden_client.pydantic_ai import WardenCapability

# A scripted model, so that the example needs no API key.
parts = iter([ToolCallPart("transfers_create", transfer), TextPart("Finished.")])
model = FunctionModel(lambda messages, info: ModelResponse([next(parts)]))

agent = Agent(
    model,
    tools=[transfers_create],
    output_type=[str, DeferredToolRequests],
    capabilities=[WardenCapability(credential=credential, tools={"transfers_create": {"facts": get_facts}})],
)

output = agent.run_sync("Pay Acme's invoice.").output
print("Waiting for approval in Warden." if isinstance(output, DeferredToolRequests) else output)
