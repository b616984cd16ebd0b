"""The approximate index of a large set of vectors. It proposes ids, which the catalog ranks.

`table` reads the catalog, `snapshot` is the file, `scan` searches it, and `updating` and `building`
keep it in step. `segments` is the index of places, in the same kind of `array_file`. Only `ivf`
imports FAISS, and a search that has little to scan never loads it.
"""
