"""The language of reports: words, what a sentence asserts, synonyms and search expressions."""
