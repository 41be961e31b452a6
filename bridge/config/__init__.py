"""The operator's configuration, as typed models.

    YAML file ─► text values ─► + environment ─► + secret files ─► Config

Each step notes its mistakes and carries on, so that one `ConfigError` lists them all.
"""

from bridge.config.loading import load_config
from bridge.config.mistakes import ConfigError
from bridge.config.models import Backend, Config, NekoBackend, OpenAiBackend, PouchyBackend

__all__ = [
    "Backend",
    "Config",
    "ConfigError",
    "NekoBackend",
    "OpenAiBackend",
    "PouchyBackend",
    "load_config",
]
