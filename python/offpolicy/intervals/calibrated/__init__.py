"""The calibrated interval (docs/methods.md). `planning` adds its sums, and `interval` reads them."""
