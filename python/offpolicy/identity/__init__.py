"""Whether saved work belongs together: one set-up, and different parts of a log."""
