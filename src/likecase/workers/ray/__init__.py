"""Read and encode on the nodes of a Ray cluster."""
