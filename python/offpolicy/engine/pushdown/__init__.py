"""Running a program inside the engine that holds the log, so that only sums come back."""
