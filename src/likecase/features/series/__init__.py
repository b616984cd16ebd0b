"""Compare whole scans: which of their slices correspond, and how their structures differ."""
