"""Audit a data set for copies, leakage, wrong labels and outliers; split it; lay out its map."""
