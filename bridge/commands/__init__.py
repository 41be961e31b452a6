"""What people say to the bot. Each topic is a module; `registry` lists them, and `runner` obeys."""
