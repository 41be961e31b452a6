"""Fetching a calendar, and having a child process read it."""

from collections.abc import Collection
from datetime import tzinfo

from bridge import http
from bridge.children import ChildFailed, Children
from bridge.knowledge.calendars.faults import Fault, Problem
from bridge.knowledge.calendars.intervals import Interval
from bridge.knowledge.calendars.parsing import busy_times

LARGEST_MEGABYTES = 20
_DOWNLOAD_SECONDS = 20
_PARSERS = Children(at_once=4, megabytes=500, cpu_seconds=20)
_HEADERS = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) Chrome/139.0.0.0 dailiao"}
"""Outlook answers with an error page unless this has the form of a browser's."""
_STATUSES = {401: Problem.DENIED, 403: Problem.DENIED, 404: Problem.GONE, 410: Problem.GONE}


async def read_calendar(
    address: str, private_hosts: Collection[str], window: Interval, zone: tzinfo
) -> list[Interval] | Fault:
    try:
        response = await http.download(
            address,
            seconds=_DOWNLOAD_SECONDS,
            limit=LARGEST_MEGABYTES * 1024 * 1024,
            private_hosts=private_hosts,
            may_hold_login=True,
            headers=_HEADERS,
        )
        return await _PARSERS.run(busy_times, response.body, window, zone)
    except http.LinkRefused:
        return Fault(Problem.NOT_PUBLIC)
    except http.FileTooLarge:
        return Fault(Problem.TOO_LARGE, str(LARGEST_MEGABYTES))
    except http.BadStatus as error:
        return Fault(_STATUSES.get(error.status, Problem.UNREACHABLE), f"HTTP {error.status}")
    except http.DownloadFailed as error:
        return Fault(Problem.UNREACHABLE, str(error))
    except ChildFailed:
        return Fault(Problem.TOO_HEAVY)
