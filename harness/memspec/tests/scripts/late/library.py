import tempfile

folder = os.path.join(tempfile.mkdtemp(), "site-packages")
os.mkdir(folder)
sys.path.append(folder)
with open(f"{folder}/engine.py", "w") as file:
    file.write("def fit(step, end):\n  n = 0\n  while True:\n    step(); n += 1; end(n)\n    if n >= 10**7: break")
import engine

engine.fit(step, lambda n: n == 6_543_210 and take(5))
