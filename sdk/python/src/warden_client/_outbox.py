"""Delivers results to Warden. The TypeScript client's outbox uses the same files."""

import hashlib
import json
import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ._errors import NoVerdict, logger
from ._transport import Transport, generate_backoff_delays

MAX_FILE_AGE_S = 30 * 86_400

type ResultBody = dict[str, Any]


def format_result_path(decision_id: str) -> str:
    return f"/v1/decisions/{quote(decision_id, safe='')}/result"


class Outbox:
    """Saves each result that Warden did not receive to a file, and retries it until Warden responds."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        connection = transport.connection
        state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        root = connection.outbox_directory or os.environ.get("WARDEN_OUTBOX") or Path(state_home, "warden", "outbox")
        self._directory = Path(root, hashlib.sha256(connection.url.encode()).hexdigest()[:16])
        self._queue: dict[Path, tuple[str, ResultBody]] = {}
        self._lock = threading.Lock()
        self._is_loaded = False
        self._worker_pid: int | None = None

    async def deliver_result(self, decision_id: str, result: ResultBody) -> Exception | None:
        """Returns any error instead of raising it, because the tool has run and the caller needs its result."""
        try:
            await self._transport.send(format_result_path(decision_id), result)
        except BaseException as error:
            path = self._directory / f"{uuid.uuid7()}.json"
            self._save_file(path, decision_id, result)
            with self._lock:
                self._queue[path] = decision_id, result
            if not isinstance(error, Exception):
                raise
            self.resume_delivery()
            return error
        return None

    def resume_delivery(self) -> None:
        """Starts to deliver queued results. The first call also loads those that an earlier process saved."""
        with self._lock:
            if not self._is_loaded:
                self._is_loaded = True
                self._load_files()
            if not self._queue or self._worker_pid == os.getpid():
                return
            self._worker_pid = os.getpid()
        self._transport.runtime.start_background(self._drain_queue())

    async def _drain_queue(self) -> None:
        delays = generate_backoff_delays()
        try:
            while True:
                with self._lock:
                    if not self._queue:
                        self._worker_pid = None
                        return
                    path, (decision_id, result) = next(iter(self._queue.items()))
                is_finished = await self._retry_delivery(path, decision_id, result)
                with self._lock:
                    del self._queue[path]
                    if not is_finished:
                        self._queue[path] = decision_id, result
                if not is_finished:
                    await self._transport.runtime.sleep(next(delays))
        except BaseException:
            self._worker_pid = None
            raise

    async def _retry_delivery(self, path: Path, decision_id: str, result: ResultBody) -> bool:
        """Returns False if the result must be sent again."""
        try:
            await self._transport.send(format_result_path(decision_id), result, retry_for=0)
        except NoVerdict as error:
            if error.status == 400 and (reduced_result := _remove_ledger_refs(result)) != result:
                # An invalid reference must not leave the hold open.
                return await self._retry_delivery(path, decision_id, reduced_result)
            if error.code == "bad_answer" or error.status in {401, 503}:
                return False
            if error.status in {403, 404}:
                # The file may belong to a tool server on another surface.
                return True
            logger.warning("Warden rejected the result of decision %s: %s", decision_id, error)
        except Exception:
            # The `token` callback raised.
            return False
        with suppress(OSError):
            path.unlink()
        return True

    def _save_file(self, path: Path, decision_id: str, result: ResultBody) -> None:
        try:
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(json.dumps({"id": decision_id, "result": result}))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            logger.warning("The result of decision %s is retried from memory only: %s", decision_id, error)

    def _load_files(self) -> None:
        for path in sorted(self._directory.glob("*.json")):
            # Another process may be writing or deleting the file.
            with suppress(OSError, ValueError, LookupError, TypeError):
                if time.time() - path.stat().st_mtime > MAX_FILE_AGE_S:
                    path.unlink()
                else:
                    entry = json.loads(path.read_bytes())
                    self._queue[path] = str(entry["id"]), dict(entry["result"])


def _remove_ledger_refs(result: ResultBody) -> ResultBody:
    return {
        name: [_remove_ledger_refs(item) for item in value] if name == "items" else value
        for name, value in result.items()
        if name != "ledger_ref"
    }
