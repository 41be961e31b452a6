"""The file of raw results: one entry for each measure, which its next run replaces."""

import fcntl
import json
from pathlib import Path
from typing import Any

Results = dict[str, dict[str, Any]]


def load(file: Path) -> Results:
    results: Results = json.loads(file.read_text())
    return results


def merge(file: Path, name: str, entry: dict[str, Any]) -> None:
    """Under a lock, since the soak may run in a process of its own."""
    with file.open("a+") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        stream.seek(0)
        results = json.loads(stream.read() or "{}", parse_float=_rounded)
        results[name] = json.loads(json.dumps(entry), parse_float=_rounded)
        lines = [f"{json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results)]
        stream.truncate(0)
        stream.write("{\n" + ",\n".join(lines) + "\n}\n")


def _rounded(number: str) -> float:
    return float(f"{float(number):.5g}")
