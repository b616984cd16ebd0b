"""The SQLite catalog, and the indexes derived from it. No other layer speaks SQL.

`catalog.Catalog` is the way in: it has one repository for each kind of record.
"""
