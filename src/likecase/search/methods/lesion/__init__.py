"""Search by lesion, among outlines and where nobody outlined."""
