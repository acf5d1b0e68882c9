"""One module for each outside library that loops or rewritten code have to do with."""
