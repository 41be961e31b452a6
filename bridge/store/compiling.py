"""A statement as SQLite takes it. SQLAlchemy writes the SQL, and its column types convert.

SQLAlchemy's own execution costs ten times what SQLite spends on one of a turn's statements.
"""

from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Dialect
from sqlalchemy.sql.compiler import SQLCompiler

from bridge.store.executor import Rows, Statement, Values

Converter = Callable[[Any], Any] | None


class Compiled:
    def __init__(self, statement: Statement, names: Sequence[str], dialect: Dialect) -> None:
        """`names` are those of the values to come, which decide the columns that a write sets."""
        compiled = statement.compile(dialect=dialect, column_keys=names)
        assert isinstance(compiled, SQLCompiler)
        self._compiled = compiled
        self._has_lists = bool(compiled.post_compile_params)
        self._inward = {
            name: parameter.type.dialect_impl(dialect).bind_processor(dialect)
            for name, parameter in compiled.binds.items()
        }
        columns = statement.exported_columns
        self._outward = [
            column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns
        ]
        self._row = _row_type(tuple(columns.keys()))

    def bind(self, values: Values) -> tuple[str, list[object]]:
        compiled, inward = self._compiled, self._inward
        if self._has_lists:  # Each member of an `IN` has a place of its own.
            state = compiled.construct_expanded_state(dict(values))
            sql, places, named = state.statement, state.positiontup, state.parameters
            inward = {**inward, **state.processors}
        else:
            sql, places = compiled.string, compiled.positiontup
            named = compiled.construct_params(dict(values))
        return sql, [_convert(inward.get(name), named[name]) for name in places or ()]

    def rows(self, found: Sequence[Sequence[object]], rowcount: int) -> Rows:
        return Rows((self._row(*map(_convert, self._outward, row)) for row in found), rowcount)


def _convert(converter: Converter, value: object) -> object:
    return converter(value) if converter else value


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names, rename=True)
