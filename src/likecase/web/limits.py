"""Sizes past which a request is refused."""

MAX_K = 1000
MAX_PAGE = 500
MAX_FEEDBACK = 100
MAX_FILTERS = 50
MAX_FILTER_LENGTH = 2000
MAX_OUTLINE_POINTS = 20_000
MAX_JSON_BYTES = 2 * 2**20
MAX_DESCRIBED_BYTES = 32 * 2**20
"""Of a federation's request, which holds the descriptors of a series and of its examples."""
MAX_UPLOAD_MIB = 1024
"""By default; `serve --max-upload` sets another."""
MAX_DECODED_BYTES = 2 * 2**30
"""The pixels of all uploads together. The oldest make way for a new one."""
UPLOAD_SECONDS = 30 * 60
"""How long an upload stays in memory after it was last used."""
DECODING_SECONDS = 120
MAX_VIEWED_PIXELS = 25_000_000
"""A larger image is sent to the viewer with rows and columns left out."""
