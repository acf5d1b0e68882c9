"""Writes random trainings, of loops, counters, helpers, tests and kept values. Sizes are in MiB."""

import random

PRELUDE = """import bisect, collections, dataclasses, datetime, itertools, math, operator, random, time, types
state, box = {"n": 0}, types.SimpleNamespace(n=0)
size, extra, held = 10, 10, None
def every(count, period): return count > 0 and count % period == 0
class Every:
    def __init__(self, period): self.period, self.calls = period, 0
    def __call__(self):
        self.calls += 1
        return not self.calls % self.period
def numbers(total):
    n = 0
    while n < total:
        yield n
        n += 1
def cycled(items):
    while True:
        yield from items
"""


def indented(lines):
    return [f"    {line}" for line in lines]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.total = self.random.choice([1500, 4000, 4000, 10_000, 20_000]) + self.random.choice([0, 0, 1, 37, 500])
        self.setup, self.start, self.end, self.after = [], [], [], []
        self.names = 0
        # Expressions that count, each with the value that it comes to.
        self.counts = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, stem, value):
        self.names += 1
        self.setup.append(f"{stem}{self.names} = {value}")
        return f"{stem}{self.names}"

    def program(self):
        around = self.loop()
        for _ in range(self.random.randint(0, 2)):
            self.counts.append(self.counter())
        before, behind = [], []
        for _ in range(self.random.randint(1, 4)):
            self.pick(before, behind, behind).extend(self.statement(depth=2))
        body = [*self.start, *before, f"train({self.size()})", *behind, *self.end]
        lines = around(body)
        self.after += self.pick([], [], ["take(extra)"], ["take(size * 3)"], [f"take({self.big()})"])
        lines = [*self.setup, *lines, *self.after]
        if self.random.random() < 0.3:
            lines = ["def main():", *indented(["global size, extra, held", *lines]), "main()"]
        return PRELUDE + "\n".join(lines) + "\n"

    def loop(self):
        total, each = self.total, self.pick(20, 50, 100, 125, 391)
        epochs = total // each
        flat = [
            ([f"for step in range({total}):"], [], []),
            ([f"for step in range(1, {total} + 1):"], [], []),
            (["step = 0", f"while step < {total}:"], [], ["step += 1"]),
            (["step = 0", "while True:"], [], ["step = step + 1", f"if step >= {total}: break"]),
            (["for step in itertools.count():"], [], [f"if step == {total}: break"]),
            ([f"for step, _ in enumerate([0] * {total}):"], [], []),
            ([f"for step in numbers({total}):"], [], []),
            ([f"for step, _ in zip(range({total}), cycled(range({each}))):"], [], []),
            ([f"for step, _ in enumerate(itertools.islice(cycled(range({each})), {total}), 1):"], [], []),
            ([f"for step in itertools.chain(range(700), range(700, {total})):"], [], []),
            ([f"data = cycled([1] * {each})", f"for step in range({total}):"], ["next(data)"], []),
            ([f"left = {total}", "while left:"], [f"step = {total} - left"], ["left -= 1"]),
            ([f"for step, _ in enumerate(j for _ in range({epochs}) for j in range({each})):"], [], []),
        ]
        nested = [
            (["step = 0", f"for epoch in range({epochs}):"], f"for i in range({each}):", [], ["step += 1"], []),
            ([f"for epoch in range({epochs}):"], f"for i in range({each}):", [f"step = epoch * {each} + i"], [], []),
            (
                ["step = epoch = 0", f"while epoch < {epochs}:"],
                f"for i, _ in enumerate(numbers({each})):",
                [],
                ["step += 1"],
                ["epoch += 1"],
            ),
            (
                ["step = 0", "for epoch in itertools.count():"],
                f"for i in range({each}):",
                [],
                ["step += 1", f"if step >= {total}: break"],
                [f"if step >= {total}: break"],
            ),
        ]
        self.counts.append(("step", total))
        if self.random.random() < 0.55:
            head, self.start, self.end = self.pick(*flat)
            return lambda body: [*head, *indented(body)]
        head, inner, self.start, self.end, close = self.pick(*nested)
        outer_counts, self.counts = self.counts, [("epoch", epochs)]
        first, last = (self.statement(depth=2) if self.random.random() < 0.5 else [] for _ in range(2))
        self.counts += [*outer_counts, *outer_counts, ("i", each)]
        return lambda body: [*head, *indented([*first, inner, *indented(body), *last, *close])]

    def counter(self):
        by = self.pick(1, 1, 1, 8, 32)
        match self.random.randrange(9):
            case 0:
                name = self.name("n", 0)
                self.start.append(f"{name} += {by}")
            case 1:
                name = self.name("n", 0)
                self.end.insert(0, f"{name} = {by} + {name}")
            case 2:
                name = self.name("it", "types.SimpleNamespace(n=0)") + ".n"
                self.start.append(self.pick(f"{name} += {by}", f"{name} = {name} + {by}"))
            case 3:
                table = self.name("table", "collections.Counter()")
                self.start.append(self.pick(f"{table}['n'] += {by}", f"{table}['n'] = {table}.get('n', 0) + {by}"))
                name = f"{table}['n']"
            case 4:
                log, by = self.name("log", "[]"), 1
                self.start.append(self.pick(f"{log}.append(0.5)", f"{log} += [0.5]"))
                name = f"len({log})"
            case 5:
                log, by = self.name("log", "{}"), 1
                self.start.append(f"{log}[step] = 0.5")
                name = f"len({log})"
            case 6:
                source, name = self.name("source", f"itertools.count(0, {by})"), self.name("n", 0)
                self.start.append(f"{name} = next({source})")
            case 7:
                name, period = self.name("n", 0), self.pick(2, 4, 8, 50)
                self.start.append(f"if step % {period} == 0: {name} += 1")
                return name, self.total // period
            case _:
                name, by = self.name("n", 0), 2
                self.start.append(f"{name} += 1")
                self.end.insert(0, f"{name} += 1")
        return name, self.total * by

    def mark(self, most):
        """Some lie past the end."""
        mark = max(int(most * self.random.uniform(0.02, 1.25)), 2)
        return self.pick(mark, max(round(mark, -1), 2), max(round(mark, -2), 2))

    def period(self, most):
        periods = [it for it in (2, 4, 7, 10, 25, 100, 128, 300, 500, 777, 1000, 2500, 5000) if it < most * 1.3]
        return self.pick(*periods[-7:] or [2])

    def condition(self):
        """The lines before it, the condition, and the lines that it must run."""
        count, most = self.pick(*self.counts)
        mark, period, other = self.mark(most), self.period(most), self.mark(most)
        low, high = sorted((mark, other))
        match self.random.randrange(30):
            case 0 | 1 | 2 | 3:
                forms = [f"{count} % {period} == 0", f"({count} + 1) % {period} == 0", f"not {count} % {period}"]
                forms += [f"{count} and {count} % {period} == 0", f"{count} % {period} == {period - 1}"]
                return [], self.pick(*forms), []
            case 4 | 5:
                return [], f"every({count}, {period})", []
            case 6:
                return [], self.name("due", f"Every({period})") + "()", []
            case 7 | 8 | 9:
                return [], f"{count} {self.pick('==', '==', '>', '>=', '<')} {mark}", []
            case 10:
                return [], self.pick(f"{low} <= {count} < {high}", f"{low} < {count} and {count} < {low + 5}"), []
            case 11:
                return (
                    [],
                    f"{count} in {self.pick((low, high), [low, high], {low, high}, range(low, most, period))}",
                    [],
                )
            case 12:
                return [], f"any({count} == mark for mark in ({low}, {high}))", []
            case 13:
                due = self.name("due", period)
                return [], f"{count} >= {due}", [self.pick(f"{due} += {period}", f"{due} *= 2")]
            case 14:
                last = self.name("last", 0)
                return [], f"{count} - {last} >= {period}", [f"{last} = {count}"]
            case 15:
                wait = self.name("wait", period)
                return [f"{wait} -= 1"], self.pick(f"not {wait}", f"{wait} <= 0"), [f"{wait} = {period}"]
            case 16:
                rest = self.name("rest", 0)
                line = self.pick(f"{rest} = {count} % {period}", f"_, {rest} = divmod({count}, {period})")
                return [line], f"{rest} == {period - 1}", []
            case 17:
                return [], self.pick(f"{count} // {period} == 3", f"int({count} / {period}) % 5 == 4"), []
            case 18:
                share = self.random.uniform(0.1, 1.2)
                return [], self.pick(f"{count} / {most} > {share:.2f}", f"math.isclose({count}, {mark})"), []
            case 19:
                return [], self.pick(f"{count} & 255 == 255", f"str({count}).endswith('77')"), []
            case 20:
                return [], f"random.random() < {self.pick(0.5, 0.1, 0.01, 0.001)}", []
            case 21:
                rate = self.name("rate", 1.0)
                return [f"{rate} *= {1 - 1 / most}"], f"{rate} < {self.random.uniform(0.25, 0.9):.2f}", []
            case 22:
                last, seconds = self.name("last", "time.time()"), self.pick(60, 600, 3600)
                return [], f"time.time() - {last} > {seconds}", [f"{last} = time.time()"]
            case 23:
                day = f"datetime.date(2020, 1, 1) + datetime.timedelta(days={count} % 100_000)"
                return [], f"{day} == datetime.date(2020, 1, 1) + datetime.timedelta(days={mark})", []
            case 24:
                return [], f"{count} % {period} < {max(period // 3, 1)}", []
            case 25:
                return [], f"bisect.bisect([{low}, {high}], {count}) == 1", []
            case 26:
                return [], self.pick(f'f"at {{{count}}}" in {{"at {mark}"}}', f"{{{mark}: True}}.get({count})"), []
            case 27:
                flags = [self.name("flag", False) for _ in range(2)]
                lines = [f"{flags[0]} = {count} % {period} == 0", f"{flags[1]} = {count} % {self.period(most)} == 0"]
                return lines, " and ".join(flags), []
        (before, one, then), (more, other, also) = self.condition(), self.condition()
        return before + more, f"({one}) {self.pick('and', 'and', 'or')} ({other})", then + also

    def big(self):
        return self.random.randrange(200, 2000)

    def statement(self, depth):
        count, most = self.pick(*self.counts)
        match self.random.randrange(16):
            case 0:
                table = {self.mark(most): self.big(), self.mark(most): 20}
                trying = ["try:", f"    size = {table}[{count}]", "except KeyError:", "    pass"]
                return self.pick([f"size = {table}.get({count}, size)"], trying)
            case 1:
                cases = [f"case {self.mark(most)}: take({self.big()})", f"case {self.mark(most)} | 1: size = 30"]
                return [f"match {count}:", *indented(cases + self.pick([], ["case other: pass"]))]
            case 2 if depth == 2:
                return self.keeping()
        before, condition, then = self.condition()
        action = self.statement(depth - 1) if depth > 1 and self.random.random() < 0.25 else self.action()
        otherwise = ["else:", *indented(self.action())] if self.random.random() < 0.1 else []
        return [*before, f"if {condition}:", *indented(then + action), *otherwise]

    def keeping(self):
        size, bound = self.pick(0.01, 0.25, 1), self.pick(50, 700, 3000)
        match self.random.randrange(7):
            case 0:
                return [self.name("kept", f"collections.deque(maxlen={bound})") + f".append(take({size}))"]
            case 1:
                kept = self.name("kept", "[]")
                return [
                    f"{kept}.append(take({size}))",
                    f"if len({kept}) > {bound}: {kept}.{self.pick('clear()', 'pop(0)')}",
                ]
            case 2:
                kept = self.name("kept", "[]")
                return [f"{kept}.append(take({size}))", f"if {self.counts[0][0]} % {bound} == 0: {kept} = []"]
            case 3:
                kept, place = self.name("kept", f"[None] * {bound}"), self.name("place", 0)
                return [f"{kept}[{place} % {bound}] = take({size})", f"{place} += 1"]
            case 4:
                kept = self.name("kept", "[]")
                self.after.append(f"take(len({kept}) / 4)")
                return [f"{kept}.append(1.0)"]
            case 5:
                return [f"{self.name('kept', '{}')}[{self.pick(*self.counts)[0]}] = take({size})"]
        return [self.name("kept", "[]") + f".append(take({size}))"]

    def action(self):
        count, most = self.pick(*self.counts)
        match self.random.randrange(14):
            case 0 | 1 | 2 | 3:
                return [f"take({self.pick(self.big(), self.big(), 'extra', 'size * 4')})"]
            case 4:
                return [f"take(1 + {count} * {self.big() / most:.4f})"]
            case 5:
                return [f"{self.pick('size', 'extra')} = {self.pick(self.big(), self.big(), 15)}"]
            case 6:
                return [f"held = {self.pick(f'take({self.big()})', f'take({self.big()})', None)}"]
            case 7:
                return self.keeping()
            case 8:
                return [self.pick("size += 1", "extra += 2", "size = min(size * 2, 3000)")]
            case 9:
                return [f"size = random.{self.pick('randint(5, 300)', 'choice([10, 20, 40, 500])')}"]
            case 10:
                stages = self.name("stages", [10, 10, 10, 10, 10, self.big(), 10])
                return [f"if {stages}: size = {stages}.pop(0)"]
            case 11:
                return ["print('log')"]
        return [self.name("logs", 0) + " += 1"]

    def size(self):
        count, most = self.pick(*self.counts)
        period, table = self.period(most), [10, 20, self.big(), 30, 10]
        forms = [f"size + {count} // {period}", f"size + min({count}, {self.mark(most)}) / 10"]
        forms += [f"size + {table}[{count} // {period} % 5]", f"size + int(300 * math.sin(3 * {count} / {most}) ** 2)"]
        if self.random.random() < 0.15:
            data = self.name("data", f"['a' * 10] * {most + 1}")
            self.setup.append(f"{data}[{self.random.randrange(most)}] = 'a' * {self.big()}")
            return f"size + len({self.pick(f'{data}[{count} % len({data})]', f'random.choice({data})')})"
        return self.pick(*forms) if self.random.random() < 0.25 else "size"


def program(seed):
    return Writer(seed).program()
