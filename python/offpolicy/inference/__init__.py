"""From estimators to a `Request`, from one pass to a `Sample`, and from its limits to verdicts."""
