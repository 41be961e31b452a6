"""Reading an owner's documents and calendar, and ranking passages. It knows no store or room."""
