"""What people say to the bot. Each topic is a module, `registry` lists them, `worker` runs them."""
