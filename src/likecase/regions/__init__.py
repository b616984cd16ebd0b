"""Make regions: by editing, by importing masks and by segmenting."""
