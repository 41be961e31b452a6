"""Two real Synapses that federate on loopback, and with nobody else."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import trustme

from bridge.demo.homeserver import Homeserver
from bridge.demo.ports import ReservedPort

SKEW = timedelta(minutes=-40)
"""The far server's clock is off by this much, so that every test over federation meets that."""

_QUICK_RETRIES = {
    "client_timeout": "20s",
    "max_short_retry_delay": 500,
    "max_long_retry_delay": 500,
    "max_short_retries": 0,
    "max_long_retries": 0,
    "destination_min_retry_interval": "1s",
    "destination_retry_multiplier": 1,
    "destination_max_retry_interval": "1s",
}


class FederatingHomeserver(Homeserver):
    """Its name is its federation listener's address, as in `@alice:127.0.0.1:41234`."""

    def __init__(self, directory, port, everyone, skew, overrides=None):
        super().__init__(directory, name_at(port), overrides)
        directory.mkdir(parents=True)
        certificate = directory / "tls.pem"
        issued = trustme.CA().issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(certificate)
        listener = {"port": port.number, "tls": True, "resources": [{"names": ["federation"]}]}
        self._config["listeners"].append(self._config["listeners"][0] | listener)
        self._config |= {
            "tls_certificate_path": str(certificate),
            "tls_private_key_path": str(certificate),
            "federation_verify_certificates": False,
            "federation_domain_whitelist": [name_at(each) for each in everyone],
            "ip_range_blacklist": [],
            "federation": _QUICK_RETRIES,
            "rc_federation": {"sleep_limit": 10_000, "reject_limit": 10_000, "concurrent": 100},
        }
        self._federation_port = port
        if skew:
            self._environment |= {
                "LD_PRELOAD": str(_libfaketime()),
                "FAKETIME": f"{skew.total_seconds():+.0f}",
                "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                # With that "fix", a timed wait ends at once, and Python's threads spin for the GIL.
                "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            }

    @contextmanager
    def hung(self):
        """It accepts connections, and answers none."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)


@contextmanager
def federation(directory, skew=SKEW, far_overrides=None):
    """The near server and the far one, both running."""
    ports = ReservedPort(), ReservedPort()
    servers = (
        FederatingHomeserver(directory / "near", ports[0], ports, None),
        FederatingHomeserver(directory / "far", ports[1], ports, skew, far_overrides),
    )
    with ThreadPoolExecutor() as threads:
        try:
            for started in [threads.submit(server.start) for server in servers]:
                started.result()
            yield servers
        finally:
            list(threads.map(Homeserver.stop, servers))


def name_at(port):
    return f"127.0.0.1:{port.number}"


def _libfaketime():
    (library,) = Path(sys.prefix).glob("tools/faketime/usr/lib/*/faketime/libfaketimeMT.so.1")
    return library
