"""What an operator does besides running the bridge. Nothing here prints or asks."""
