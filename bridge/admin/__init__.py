"""The admin room, which hears of what only the operator can mend."""
