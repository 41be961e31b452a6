"""How the store fails.

StoreError          it cannot be used as it is; the message has the mend
StoreUnavailable    the database is down, busy or full: try again
Fenced              this replica has lost its lease, and may write nothing more
"""

from bridge.core.outages import Outage


class StoreError(Exception):
    pass


class StoreUnavailable(Outage):
    pass


class Fenced(StoreUnavailable):
    pass
