"""Who owns each block. `tracing` and `holders` take notes during the run, and `kinds` reads them after it."""
