"""The ways to rank. `search.options` lists them."""
