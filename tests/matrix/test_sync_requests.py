from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from bridge.matrix import sync_requests
from bridge.matrix.errors import Unreachable
from bridge.matrix.sync_requests import SyncRequests, SyncTimes


class SlowHomeserver:
    """A sync takes it 65 s. It may go on with one whose client has given up, as Synapse does."""

    def __init__(self, keeps_working):
        self.now, self.paths = 0, []
        self._keeps_working, self._ready_at = keeps_working, {}

    async def call(self, build, *args, seconds, **options):
        self.paths.append(path := build("", *args, **options)[1])
        if not (self._keeps_working and path in self._ready_at):
            self._ready_at[path] = self.now + 65
        self.now = min(self._ready_at[path], self.now + seconds)
        if self.now < self._ready_at[path]:
            raise Unreachable("TimeoutError")
        return {"next_batch": "next"}


@pytest.mark.parametrize("since", [None, "cursor"])
@pytest.mark.parametrize("keeps_working", [True, False])
async def test_a_slow_sync_is_repeated_exactly_and_counts_as_old(since, keeps_working, monkeypatch):
    server = SlowHomeserver(keeps_working)
    monkeypatch.setattr(sync_requests, "time", SimpleNamespace(monotonic=lambda: server.now))
    requests = SyncRequests(server)
    with pytest.raises(Unreachable):
        await requests.catch_up(since, None)

    assert await requests.catch_up(since, None) == (SyncTimes(0, 0), {"next_batch": "next"})
    await requests.catch_up(since, 100)
    assert server.paths[0] == server.paths[1] != server.paths[2]
    assert [parse_qs(urlsplit(path).query)["timeout"] for path in server.paths] == [["0"]] * 3
