"""The Pouchy simulator on https, under a CA that lasts for one run."""

import ssl
import sys
from pathlib import Path
from typing import Self

import trustme
from aiohttp import web

from bridge.demo.ports import ReservedPort
from bridge.demo.pouchy import Settings, Simulator


class TlsSimulator(Simulator):
    def __init__(self) -> None:
        super().__init__(Settings())
        self._root, self._tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # A public server's chain has an intermediate, and a client keeps it for each connection.
        self._root.create_child_ca().issue_cert("127.0.0.1").configure_cert(self._tls)

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        self._tls_port = ReservedPort()
        port = self._tls_port.number
        await web.TCPSite(
            self._runner, "127.0.0.1", port, ssl_context=self._tls, backlog=4096
        ).start()
        self.url = f"https://127.0.0.1:{port}"
        return self

    @property
    def tls_handshakes(self) -> int:
        return self._tls.session_stats()["accept_good"]

    def trusting_command(self, directory: Path) -> list[str]:
        """The bridge's command, with the CA named as the operator's guide says."""
        self._root.cert_pem.write_to_path(file := directory / "ca.pem")
        return ["env", f"SSL_CERT_FILE={file}", sys.executable, "-m", "bridge"]
