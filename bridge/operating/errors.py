"""How an operator's task fails, beyond the errors of the config and the store."""


class Refusal(Exception):
    """The task cannot be done as it was asked. The message has the mend."""


class Outage(Exception):
    """Something that the task needs is down. The message says what was left undone."""
