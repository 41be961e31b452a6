"""Logging to standard error, one record to a line, with no secret and nobody's text in it.

Our records and the libraries' take the same way:

    add context ─► describe the exception ─► scrub tokens ─► JSON or text
"""

import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import NoReturn

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from bridge.core.tokens import scrub

# These write events, addresses, SQL parameters or Markdown into their messages, some at any level.
_UNSAFE_LOGGERS = (
    *("nio", "httpx", "httpcore", "aiohttp", "asyncio"),
    *("aiosqlite", "sqlalchemy", "alembic", "markdown_it"),
)
_WITHHELD = "message withheld, from %s:%d"

_Write = Callable[[str], object]


def configure_logging(level: str, format: str, write: _Write | None = None) -> None:
    """`format` is `json`, `text`, or `auto`: text on a terminal and JSON elsewhere."""
    write = write or _to_standard_error
    add_context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render = [_describe_exception, _scrub_values, *_renderers(format)]
    structlog.configure(
        processors=[*add_context, *render, partial(_write, write)],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=add_context,
        processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
    )
    handler = _Handler(write)
    handler.setFormatter(formatter)
    handler.addFilter(_withhold_if_unsafe)
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    for name in _UNSAFE_LOGGERS:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
    sys.excepthook = _log_crash


def _to_standard_error(line: str) -> None:
    with suppress(OSError):  # A log that cannot be written stops nothing.
        sys.stderr.write(line)


def _write(write: _Write, _logger: WrappedLogger, _method: str, line: object) -> NoReturn:
    """Not through `logging`, which would double the cost of each of a turn's lines."""
    write(f"{line}\n")
    raise structlog.DropEvent


class _Handler(logging.Handler):
    def __init__(self, write: _Write) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception:  # `logging` would print the record raw, arguments and all.
            _withhold(record)
            line = self.format(record)
        self._write(f"{line}\n")


def _log_crash(_kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
    structlog.get_logger().critical("crashed", exc_info=error)


def _withhold_if_unsafe(record: logging.LogRecord) -> bool:
    """That such a library complains, and from where, is worth knowing. Its words are not safe."""
    if record.name.partition(".")[0] not in _UNSAFE_LOGGERS:
        return True
    _withhold(record)
    return record.levelno >= logging.WARNING


def _withhold(record: logging.LogRecord) -> None:
    record.msg, record.args = _WITHHELD, (record.filename, record.lineno)


def _describe_exception(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    match event.pop("exc_info", None):
        case (BaseException() as error) | (_, BaseException() as error, _):
            event["exception"] = list(_traceback(error, set()))
        case True if current := sys.exception():
            event["exception"] = list(_traceback(current, set()))
    return event


def _traceback(error: BaseException, seen: set[int]) -> Iterator[str]:
    """The exception with its frames, then its members and its cause. No variables, no source."""
    if id(error) in seen:
        return
    seen.add(id(error))
    yield _headline(error)
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from (f"  | {line}" for line in _traceback(member, seen))
    if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        yield "caused by"
        yield from _traceback(cause, seen)


def _headline(error: BaseException) -> str:
    """The type, and the message only if it is ours or the system's: others can quote people."""
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    is_safe = name.startswith("bridge.") or isinstance(error, OSError)
    return f"{name}: {error}" if is_safe else name


def _scrub_values(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    return {key: _scrubbed(value) for key, value in event.items()}


def _scrubbed(value: object) -> object:
    """Only what JSON can hold, so that no renderer makes text that has not been scrubbed."""
    match value:
        case None | bool() | int() | float():
            return value
        case BaseException():
            return scrub(_headline(value))
        case Mapping():
            return {scrub(str(key)): _scrubbed(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [_scrubbed(item) for item in value]
        case _:
            return scrub(str(value))


def _renderers(format: str) -> list[Processor]:
    is_terminal = sys.stderr.isatty()
    if format == "json" or (format == "auto" and not is_terminal):
        return [structlog.processors.JSONRenderer()]
    console = structlog.dev.ConsoleRenderer(
        colors=is_terminal, exception_formatter=structlog.dev.plain_traceback
    )
    return [_keep_to_one_line, console]


def _keep_to_one_line(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Escape control characters. Only a traceback adds lines, and those are indented."""
    frames = event.pop("exception") if isinstance(event.get("exception"), list) else []
    event = {_escaped(key): _escaped(str(value)) for key, value in event.items()}
    if frames:
        event["exception"] = "\n".join(f"    {_escaped(str(frame))}" for frame in frames)
    return event


def _escaped(text: str) -> str:
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
