"""Logs in files: `listing` finds them, a reader makes a `Table` of each, and `source` joins the tables."""
