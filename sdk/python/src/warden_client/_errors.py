import logging

logger = logging.getLogger("warden_client")


class NoVerdict(Exception):
    """Warden returned no verdict, so the tool did not run.

    `code` is `unavailable`, or the code in Warden's problem document. `status` is the HTTP status.
    """

    def __init__(self, code: str, message: str, status: int) -> None:
        super().__init__(code, message, status)
        self.code = code
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return self.message


class NotExecuted(Exception):
    """Raise this from a tool only if the call certainly had no effect. It releases the hold and the idempotency key."""
