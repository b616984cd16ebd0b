"""Join a Ray cluster, and read and encode on its nodes for an archive on this machine."""
