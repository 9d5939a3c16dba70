"""Pays an invoice through Warden, and then retries it. Needs WARDEN_TOKEN and WARDEN_ORCHESTRATOR_TOKEN."""

import os
from decimal import Decimal
from uuid import uuid4

from warden_client import Warden, explain

warden = Warden()
credential = Warden(token=os.environ["WARDEN_ORCHESTRATOR_TOKEN"]).create_credential_provider(
    agent="payer", agent_class="payables", principal="alice", surface="payments", run=str(uuid4())
)


def get_facts(args):
    """Facts come from your own records, never from the agent."""
    is_known = args["to"] == "DE89370400440532013000"
    return {
        "account": {"currency": "USD", "cleared": Decimal("25000.00")},
        "payee": {"exists": True, "name": "Acme Supplies Ltd"} if is_known else {"exists": False},
    }


@warden.guard("transfers.create", facts=get_facts, ledger_ref=lambda payment: payment["transfer_id"])
def create_transfer(args, decision):
    print(f"Paid {args['amount']} {args['currency']} with the idempotency key {decision.id}")
    return {"transfer_id": "TX-1"}


args = {
    "from": "ops",
    "to": "DE89370400440532013000",
    "amount": Decimal("75.00"),
    "currency": "USD",
    "invoice": "INV-42",
}
for _ in range(2):
    print(explain(create_transfer(args, credential=credential, key="pay-INV-42")))
