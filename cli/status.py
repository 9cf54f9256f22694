"""The command's exit statuses."""

from collections.abc import Iterable

OF_VERDICT = {"agree": 0, "disagree": 1, "inconclusive": 3}
BAD_INPUT = 2
BROKEN = 70  # "internal software error" in sysexits.h
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def of_verdicts(verdicts: Iterable[str]) -> int:
    """For several: any that disagrees decides, and then any other but "agree"."""
    others = set(verdicts) - {"agree"}
    if "disagree" in others:
        return OF_VERDICT["disagree"]
    return OF_VERDICT["inconclusive" if others else "agree"]
