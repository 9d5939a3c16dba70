import re
import sys

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{0,200})?")


def resolve_traceparent(traceparent: str | None) -> str | None:
    """Returns `traceparent` if it is well formed, or else the header for the active OpenTelemetry span."""
    if traceparent and _TRACEPARENT.fullmatch(traceparent):
        return traceparent
    # No span can be active unless the application has imported OpenTelemetry.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not (span := trace.get_current_span().get_span_context()).is_valid:
        return None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
