"""The allocator's figures, the steps that were taken, and what could blur them. `meter` puts the report together."""
