"""Output as JSON lines, each with an "event" key. bench.ReadEvents reads them."""

import json
import math
import traceback

EXIT_RIGHT, EXIT_WRONG, EXIT_ERROR = 0, 1, 2


class Refusal(Exception):
    """The work cannot be done here. The message names the cause and the fix."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def line(event: str, **fields: object) -> str:
    return json.dumps(_plain({"event": event, **fields}), separators=(",", ":"))


def error_line(error: Exception, where: str = "", **fields: object) -> str:
    if isinstance(error, Refusal):
        return line("error", **fields, code=error.code, message=where + str(error))
    traceback.print_exception(error)
    summary = " ".join(str(error).split())[:500]
    return line("error", **fields, code="failed", message=f"{where}{type(error).__name__}: {summary}")


def _plain(value: object) -> object:
    """Keeps nine digits of a number, which is all of a float32. One that is not finite becomes null."""
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value
