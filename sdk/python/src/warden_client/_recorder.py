import hashlib
import json
import re
import threading
from collections.abc import Iterable
from datetime import datetime

from ._client import Client

# JSON escapes a character to at most 6 bytes, and Warden accepts 4 MiB.
MAX_RECORD_LENGTH = 500_000
MAX_RECORDED_PROMPTS = 10_000


class Recorder:
    """Records the prompts and tool output of a run, for `warden audit why`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._recorded_prompts: dict[bytes, None] = {}
        self._lock = threading.Lock()

    async def record_prompts(self, run: str, prompts: Iterable[tuple[str, str]]) -> None:
        """Records each `(role, text)` once for each run."""
        for role, text in prompts:
            digest = hashlib.sha256(json.dumps([run, role, text]).encode()).digest()
            with self._lock:
                if not text or digest in self._recorded_prompts:
                    continue
                # Added before the request, so that parallel tool calls do not record the same prompt.
                self._recorded_prompts[digest] = None
                if len(self._recorded_prompts) > MAX_RECORDED_PROMPTS:
                    del self._recorded_prompts[next(iter(self._recorded_prompts))]
            try:
                await self._client.record(run, kind="prompt", text=_truncate_text(text), source=role)
            except BaseException:
                with self._lock:
                    self._recorded_prompts.pop(digest, None)
                raise

    async def record_artifact(self, run: str, tool: str, text: str) -> None:
        await self._client.record(run, kind="artifact", text=_truncate_text(text), source=tool)

    async def record_evidence(self, run: str, tool: str, text: str, as_of: datetime) -> str:
        """Returns the fenced text."""
        record = await self._client.record(
            run, kind="evidence", text=_replace_surrogates(text), source=tool, as_of=as_of
        )
        return record.fenced or ""


def _replace_surrogates(text: str) -> str:
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text)


def _truncate_text(text: str) -> str:
    suffix = f"\n[truncated from {len(text)} characters]" if len(text) > MAX_RECORD_LENGTH else ""
    return _replace_surrogates(text[:MAX_RECORD_LENGTH]) + suffix
