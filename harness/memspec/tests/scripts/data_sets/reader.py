import os
import sqlite3

import numpy as np

tokens = np.memmap("train.bin")
assert tokens.sum() == 255 * 128 * 4096
tokens.flush()
os.close(os.open("train.bin", os.O_WRONLY))
os.symlink(os.path.abspath("train.bin"), "link")
with open("link", "r+b") as file:
    file.write(bytes(range(9)))
    file.truncate(1 << 20)
assert sqlite3.connect("rows.db").execute("select count(*) from rows").fetchone() == (9000,)
