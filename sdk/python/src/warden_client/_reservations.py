import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ._runtime import Operation, Runtime
from ._wire import Decision

RESERVATION_TTL_S = 10.0


@dataclass
class _Reservation:
    decision: Decision
    taken: asyncio.Event
    released: asyncio.Event | None = None


class Reservations:
    """Carries a decision from a framework's approval check to the execution that follows it.

    The call is therefore decided once. If it is not executed within RESERVATION_TTL_S, its hold is released.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._entries: dict[str, _Reservation] = {}

    def reserve_decision(
        self, fingerprint: str, decision: Decision, release_hold: Callable[[], Operation[None]]
    ) -> None:
        """A `review` or a `duplicate` is not reserved, because the next decision may differ at any time."""
        if decision.outcome not in {"allow", "deny"}:
            return
        reservation = self._entries[fingerprint] = _Reservation(decision, asyncio.Event())

        async def expire_reservation() -> None:
            try:
                await asyncio.wait_for(reservation.taken.wait(), RESERVATION_TTL_S)
            except TimeoutError:
                pass
            finally:
                # This also runs when `asyncio.run` cancels the remaining tasks.
                if not reservation.taken.is_set():
                    reservation.released = asyncio.Event()
                    try:
                        await release_hold()
                    finally:
                        reservation.released.set()
                        if self._entries.get(fingerprint) is reservation:
                            del self._entries[fingerprint]

        self._runtime.start_background(expire_reservation())

    def has_decision(self, fingerprint: str) -> bool:
        reservation = self._entries.get(fingerprint)
        return reservation is not None and reservation.released is None

    async def take_decision(self, fingerprint: str) -> Decision | None:
        """Removes and returns the reserved decision. If it has expired, waits until its hold is released."""
        reservation = self._entries.pop(fingerprint, None)
        if reservation is None:
            return None
        if reservation.released:
            await reservation.released.wait()
            return None
        reservation.taken.set()
        return reservation.decision
