"""What a probe reports, and how long it may take."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

DEADLINE = 10.0
MODEL_DEADLINE = 30.0
"""A local server may have to load the model first."""

_NETWORK_FAULTS = {
    "DNS": "its name is not found",
    "Certificate": "its certificate is not trusted",
    "SSL": "TLS fails",
    "Timeout": "no answer in time",
    "Connect": "no connection",
    "Disconnected": "it hangs up",
}


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    """It works, with something that the operator may not have meant."""
    FAILED = "FAILED"
    UNTRIED = "-"
    """Something that it needs has failed."""


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    text: str


ok = partial(Finding, Verdict.OK)
note = partial(Finding, Verdict.NOTE)
failed = partial(Finding, Verdict.FAILED)


def untried(lacking: str) -> Finding:
    return Finding(Verdict.UNTRIED, f"Not tried, without {lacking}.")


async def within(seconds: float, probe: Awaitable[Finding], mend: str) -> Finding:
    try:
        async with asyncio.timeout(seconds):
            return await probe
    except TimeoutError:
        return failed(f"No answer within {seconds:g} s. {mend}")


def plainly(error: Exception) -> str:
    """The clients report a fault of the network by the name of its class alone."""
    cause = str(error)
    known = (words for sign, words in _NETWORK_FAULTS.items() if sign in cause)
    return next(known, cause) if cause.isidentifier() else cause
