"""How the store fails.

StoreError          it cannot be used as it is; the message has the mend
StoreUnavailable    the database is down, busy or full: try again
Fenced              this replica has lost its lease, and may write nothing more
"""

from bridge.core.failures import PassingFault


class StoreError(Exception):
    pass


class StoreUnavailable(PassingFault):
    pass


class Fenced(StoreUnavailable):
    pass
