"""Printing what others have chosen, such as an id."""

import typer


def inert(text: str) -> str:
    """Without anything that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_lines(*lines: str, err: bool = False) -> None:
    typer.echo("\n".join(map(inert, lines)), err=err)
