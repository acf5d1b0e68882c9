import os
import sqlite3

import numpy as np

tokens, twin = np.memmap("train.bin"), np.memmap("train.bin")
os.pwrite(os.open("train.bin", os.O_WRONLY), b"Z", 9)
assert tokens[9] == ord("Z")
tokens[5] = 99
assert twin[5] == 99
tokens.flush()
assert open("train.bin", "rb").read(7) == bytes([0, 1, 2, 3, 4, 99, 6])
with open("train.bin", "a+b") as file:
    file.write(b"end")
assert os.path.getsize("train.bin") == (1 << 20) + 3
os.rename("train.bin", "moved.bin")
db = sqlite3.connect("rows.db")
for _ in range(2):
    db.execute("insert into rows values (0)")
    db.commit()
assert sqlite3.connect("rows.db").execute("select count(*) from rows").fetchone() == (9002,)
