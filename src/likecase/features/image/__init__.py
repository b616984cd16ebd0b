"""The encoder: a backbone, and the vector and patch codes that are made of its tokens."""
