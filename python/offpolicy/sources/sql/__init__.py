"""Tables in an engine that can compute on them."""
