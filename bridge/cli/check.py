"""`dailiao check`: a line for each finding."""

import os
import sys

import typer

from bridge.cli.conventions import DEFAULT_CONFIG, FAILURE, OPERATOR_MISTAKE, ConfigFile, complete
from bridge.config import ConfigError, load_config
from bridge.operating import check as probes
from bridge.operating.check.findings import Finding, Verdict

_COLOURS = {Verdict.OK: "green", Verdict.NOTE: "yellow", Verdict.FAILED: "red"}
_SUBJECT_WIDTH = len("backend pouchy")


def check(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Try the config, the store, the homeserver and each backend. It changes nothing."""
    try:
        settings = load_config(config)
    except ConfigError as mistakes:
        for mistake in str(mistakes).split("\n"):
            _show("config", Finding(Verdict.FAILED, mistake), _SUBJECT_WIDTH)
        raise typer.Exit(OPERATOR_MISTAKE) from None
    width = max(_SUBJECT_WIDTH, *(len(f"backend {name}") for name in settings.backends))
    verdicts = set()

    def report(subject: str, finding: Finding) -> None:
        verdicts.add(finding.verdict)
        _show(subject, finding, width)

    report("config", Finding(Verdict.OK, f"{config} has no mistakes."))
    complete(probes.check(settings, report))
    if Verdict.FAILED in verdicts:
        raise typer.Exit(FAILURE)


def _show(subject: str, finding: Finding, width: int) -> None:
    verdict = typer.style(f"{finding.verdict:6}", fg=_COLOURS.get(finding.verdict))
    try:
        typer.echo(f"{verdict}  {subject:{width}}  {finding.text}")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. The probes still have to tidy up.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
