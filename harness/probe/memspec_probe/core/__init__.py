"""What every other package needs: the settings, the report, and places in the source. It imports no PyTorch."""
