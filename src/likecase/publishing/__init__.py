"""Turn a collection into a teaching set that holds no identifier and needs no server."""
