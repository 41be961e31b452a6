"""An endpoint with no network: it hears what it plays, and goes wrong on request."""

import os
import resource
import time


def create(host):
    return Echo(host)


class Echo:
    def __init__(self, host):
        self.host = host
        host.start(self.echo())

    async def echo(self):
        while True:
            self.host.hear(await self.host.next_frame())

    async def request(self, name, data):
        match name:
            case "emit":
                for _ in range(data["times"]):
                    self.host.emit("news", data)
            case "describe":
                print("a library's chatter", flush=True)
                return {"env": dict(os.environ), "core": resource.getrlimit(resource.RLIMIT_CORE)}
            case "raise":
                raise KeyError("192.0.2.1")
            case "hang":
                time.sleep(600)  # noqa: ASYNC251
            case "swell":
                bytearray(2_000_000_000)
            case "flood":
                self.host.hear(bytes(96_000 * 60))
        return data

    async def close(self):
        pass
