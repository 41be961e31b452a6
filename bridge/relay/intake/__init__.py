"""From a sync to the store, and what each room becomes."""
