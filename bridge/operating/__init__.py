"""What an operator does besides running the bridge. Nothing here prints or asks."""


class Refusal(Exception):
    """The task cannot be done as it was asked. The message has the mend."""


class Outage(Exception):
    """Something that the task needs is down. The message says what was left undone."""
