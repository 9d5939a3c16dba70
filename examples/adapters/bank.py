"""The payment system and the agent identity that the Python examples share."""

import os
from uuid import uuid4

from warden_client import Warden, get_current_decision

transfer = {"from_": "ops", "to": f"ACCT-{uuid4()}", "amount": "75.00", "currency": "USD", "invoice": f"INV-{uuid4()}"}

credential = Warden(token=os.environ["WARDEN_ORCHESTRATOR_TOKEN"]).create_credential_provider(
    agent="payer", agent_class="payables", principal="alice", surface="payments", run=str(uuid4())
)


def transfers_create(from_: str, to: str, amount: str, currency: str, invoice: str) -> str:
    """Pays an invoice."""
    print(f"Paid {amount} {currency} with the idempotency key {get_current_decision().id}")
    return "Paid."


def get_facts(args):
    """Facts come from your own records, never from the model."""
    is_known = args.get("to") == transfer["to"]
    return {
        "account": {"currency": "USD", "cleared": "25000.00"},
        "payee": {"exists": True, "name": "Acme Supplies Ltd"} if is_known else {"exists": False},
    }
