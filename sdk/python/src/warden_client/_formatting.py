"""Text conversions for the adapters. Every supported framework depends on Pydantic."""

import json

from pydantic_core import to_json


def format_text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str, bytes_mode="base64").decode()


def parse_json_text(value: object) -> object:
    """Returns the parsed value if `value` is a JSON string, and otherwise `value` itself."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
