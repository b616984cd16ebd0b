"""Add files to an archive: discover them, read and encode them, and commit them."""
