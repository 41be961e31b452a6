"""An owner's notes: finding the right passages, and taking a note back."""
