"""Failures that pass by themselves."""


class PassingFault(Exception):
    """Something that the bridge needs is away. It is waited for, and needs no traceback."""


def innermost(error: BaseException) -> BaseException:
    """The first error within the groups that nested task groups have put around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
