"""What the bot tells one person, in their control room."""
