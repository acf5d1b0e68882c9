import os
import signal
import time

signal.signal(signal.SIGCHLD, lambda *_: None)
if not (worker := os.fork()):
    while True:
        os.kill(os.getppid(), signal.SIGCHLD)
        time.sleep(1e-4)
for _ in range(2000):
    os.mkdir("new")
    os.stat("new")
    os.rmdir("new")
os.kill(worker, signal.SIGKILL)
