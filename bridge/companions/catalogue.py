"""The one place that knows every kind of backend."""

from bridge.companions.neko import NekoCompanion
from bridge.companions.openai import OpenAiCompanion
from bridge.companions.output import FilteredCompanion
from bridge.companions.pouchy import PouchyCompanion
from bridge.companions.protocol import Companion, Host
from bridge.config import Backend, Config, NekoBackend, OpenAiBackend, PouchyBackend


def build_companions(config: Config, host: Host) -> dict[str, Companion]:
    return {
        name: FilteredCompanion(_build(backend, config, host), host)
        for name, backend in config.backends.items()
    }


def _build(backend: Backend, config: Config, host: Host) -> Companion:
    most, idle = config.sessions.max, config.sessions.idle.total_seconds()
    match backend:
        case PouchyBackend():
            return PouchyCompanion(backend.base_url, host, max_sessions=most, idle_seconds=idle)
        case NekoBackend():
            return NekoCompanion(backend, host, max_sessions=most, idle_seconds=idle)
        case OpenAiBackend():
            return OpenAiCompanion(backend, host)
