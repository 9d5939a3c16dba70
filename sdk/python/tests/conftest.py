import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

from warden_client import Warden

ROOT = Path(__file__).parents[3]
FACTS = {"account": {"currency": "USD", "cleared": "100000000"}, "payee": {"exists": True, "name": "Acme Supplies Ltd"}}


def create_transfer(amount="10.00"):
    unique = str(uuid4())[:18]
    return {"from": "ops", "to": f"ACCT-{unique}", "amount": amount, "currency": "USD", "invoice": f"INV-{unique}"}


def create_identity():
    return {
        "agent": str(uuid4()),
        "agent_class": "payables",
        "principal": "alice",
        "surface": "payments",
        "run": str(uuid4()),
    }


def wait_until(get_value, timeout=30):
    deadline = time.monotonic() + timeout
    while not (value := get_value()):
        assert time.monotonic() < deadline, f"The condition was not met in {timeout} s."
        time.sleep(0.1)
    return value


@pytest.fixture(scope="session", autouse=True)
def service_tokens():
    """Starts the real service, and points the clients at it through the environment."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch_directory,
        pytest.MonkeyPatch.context() as patch,
    ):
        # The database server runs as another user when the tests run as root.
        os.chmod(scratch_directory, 0o755)
        patch.setenv("WARDEN_TEST_SCRATCH", scratch_directory)
        with subprocess.Popen(
            ["node", "test/sdk/serve.ts"], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process:
            settings = json.loads(process.stdout.readline())
            for name, value in settings["env"].items():
                patch.setenv(name, value)
            yield settings["tokens"]


@pytest.fixture(scope="session")
def call_api(service_tokens):
    with httpx.Client(base_url=os.environ["WARDEN_URL"], trust_env=False, timeout=60) as client:

        def send_request(role, method, path, body=None):
            return client.request(method, path, json=body, headers={"authorization": f"Bearer {service_tokens[role]}"})

        yield send_request


@pytest.fixture(scope="session")
def orchestrator(service_tokens):
    with Warden(token=os.environ["WARDEN_ORCHESTRATOR_TOKEN"]) as warden:
        yield warden


@pytest.fixture
def credential(orchestrator):
    return orchestrator.issue_credential(**create_identity()).credential
