"""How an operator's task fails, beyond the errors of the config and the store."""


class Refusal(Exception):
    """The task cannot be done as it was asked. The message has the mend."""
