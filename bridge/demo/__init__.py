"""A homeserver, a Pouchy simulator and a terminal chat, all on loopback."""
