import os

log = open("train.bin", "r+b", 0)
os.remove("train.bin")
log.write(b"a")
log.seek(0)
assert log.read(2) == b"a\x01" and not os.path.exists("train.bin")
