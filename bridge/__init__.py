"""dailiao: an AI companion answers a person's Matrix direct messages."""
