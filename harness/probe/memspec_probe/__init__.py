"""What `memspec run` loads into a script: it measures the run, and stops it where the simulation would mislead.

`start` puts it in place. `core`, `rewrite` and `loops` need no PyTorch, and `integrations` lists all that is patched in
other projects as they are imported.
"""
