"""The image's health check: prints what `/readyz` says, and exits 0 only if that is 200.

It imports nothing of the bridge's, since it starts afresh every few seconds.
"""

import os
import sys
from http.client import HTTPConnection, HTTPException

host, _, port = os.environ["DAILIAO_HTTP__LISTEN"].rpartition(":")
host = {"0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]"))
connection = HTTPConnection(host, int(port), timeout=4)
try:
    connection.request("GET", "/readyz")
    response = connection.getresponse()
    print(response.read().decode().strip())
except (OSError, HTTPException) as error:
    sys.exit(f"no answer on port {port}: {error}")
sys.exit(response.status != 200)
