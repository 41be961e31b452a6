from tests.relay.conftest import any_chat, chat, empty_store, rig

__all__ = ["any_chat", "chat", "empty_store", "rig"]
