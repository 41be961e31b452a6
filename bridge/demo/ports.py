"""Loopback ports for servers that start later, or that stop and start again."""

import os
import socket
import sys
import weakref
from urllib.request import getproxies


class ReservedPort:
    """A port that the system gives to nobody else, for as long as this object lives.

    A port that was merely found free may go to the next server or outgoing connection. This one
    stays bound, by a socket that never listens. Linux still lets a server that names the port
    listen there, since servers set SO_REUSEADDR or SO_REUSEPORT, and refuses connections while
    none does. Other systems would turn the server away too, so there the port is only found free.
    """

    def __init__(self) -> None:
        holder = socket.socket()
        release = weakref.finalize(self, holder.close)
        holder.bind(("127.0.0.1", 0))
        self.number: int = holder.getsockname()[1]
        if sys.platform == "linux":
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        else:
            release()


def bypass_proxy(url: str) -> None:
    """Add a server of the demo's own to `no_proxy`, since a proxy cannot reach this loopback."""
    os.environ["no_proxy"] = f"{getproxies().get('no', '')},{url}"
