"""Runs the demo, and draws what it printed as the README's picture: `make picture`."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

WIDTH = 106
TYPED = """\
/bot !note for bob: The studio's door code is 4711.
What is the door code?
/bot !try What is the door code?
Could you do it for 400?
/reply 450, and we have a deal
Can we meet?
15:00, then
/yes
"""

printed = subprocess.run(
    [sys.executable, "-m", "bridge", "demo"],
    input=TYPED,
    stdout=subprocess.PIPE,
    env=os.environ | {"FORCE_COLOR": "1", "TTY_INTERACTIVE": "0", "COLUMNS": str(WIDTH)},
    text=True,
    check=True,
).stdout
transcript = printed.rpartition("╯")[2].partition("\n")[2]  # The welcome panel has passwords.
console = Console(record=True, width=WIDTH, file=io.StringIO())
console.print(Text.from_ansi(transcript.strip("\n")))
drawing = console.export_svg(title="make demo", unique_id="demo")
without_web_fonts = re.sub(r"\s*(@font-face \{.*?\}|<!--.*?-->)", "", drawing, flags=re.DOTALL)
Path(__file__).with_name("demo.svg").write_text(without_web_fonts)
