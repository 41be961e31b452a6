"""Every metric. No label names a person or a room."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(namespace="dailiao", registry=REGISTRY)

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_counter = partial(Counter, namespace="dailiao", registry=REGISTRY)
_gauge = partial(Gauge, namespace="dailiao", registry=REGISTRY)
_histogram = partial(Histogram, namespace="dailiao", registry=REGISTRY, buckets=_SECONDS)


MESSAGES = _counter("messages", "Visitors' messages, by what was decided.", ["decision"])
TURNS = _counter("turns", "Turns that have ended, by outcome.", ["outcome"])
TURN_FAILURES = _counter("turn_failures", "Attempts at a turn that failed, by kind.", ["kind"])
REPLY_LATENCY = _histogram("reply_latency_seconds", "From a message to the sending of its reply.")
QUEUE_DEPTH = _gauge("queue_depth", "Unfinished rows in the whole store.", ["queue"])
QUEUE_AGE = _gauge("queue_age_seconds", "The age of the oldest unfinished row.", ["queue"])
STREAMS = _gauge("streams", "Open event streams and sockets to backends.")
RECONNECTS = _counter("reconnects", "Connections that were opened again.", ["peer"])
ACCOUNTS = _gauge("accounts", "The accounts that this replica holds, by state.", ["state"])
SYNC_LAG = _gauge("sync_lag_seconds", "The longest time since any held account's last sync.")
UNDECRYPTABLE = _counter("undecryptable_events", "Events whose key did not come in time.")
HOMESERVER_429 = _counter("homeserver_rate_limited", "Requests that the homeserver answered 429.")
STORE_FAILURES = _counter("store_failures", "Transactions that the database could not commit.")
DISK_FREE = _gauge("disk_free_bytes", "Room on the disk of the SQLite file.")
MISCONFIGURED = _counter("misconfigured", "Refusals that the operator must mend.", ["service"])
BUDGET_USED = _gauge("budget_used_ratio", "Of this month's budget.", ["backend", "measure"])
LOG_LINES_DROPPED = _counter("log_lines_dropped", "Lines of the log that nobody took in time.")
LOOP_LAG = _histogram("event_loop_lag_seconds", "How late the event loop runs a timer.")
READY = _gauge("ready", "1 while /readyz answers 200.")
