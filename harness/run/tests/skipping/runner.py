"""Runs generated programs for `src/schedule/search.rs`, which asks and is answered in lines of JSON."""

import functools
import gc
import json
import os
import random
import signal
import sys
import time
import traceback
import types

sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../../probe"))

import programs
from card import BareCard, Card
from memspec_probe.core.settings import Trial
from memspec_probe.loops import account, calls, growth, hooks, rounds, session, uses
from memspec_probe.rewrite import loader

# The seeds and the seconds a step of the whole runs. A program that draws or reads the clock must fit in each.
WHOLE_RUNS = [(0, 1 / 8), (1, 1 / 1024), (2, 64)]


def apart(function, *arguments):
    """In a fork, since the probe's state is a process's."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_PROF, 120)
            with open(writer, "w") as pipe:
                pipe.write(json.dumps(function(*arguments)))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    return result or "null"


def execute(code, card):
    random.seed(0)
    exec(code, {"take": card.take, "train": card.train, "print": lambda *_: None})


def truth(seed):
    """Python runs the program as it was written."""
    source, peaks = programs.program(seed), []
    draws, is_timed = (word in source.removeprefix(programs.PRELUDE) for word in ("random.", "time.time"))
    for reseed, seconds in WHOLE_RUNS if draws or is_timed else WHOLE_RUNS[:1]:
        card = BareCard(reseed)
        time.time = lambda card=card, seconds=seconds: card.stepped * seconds
        execute(compile(source, "train.py", "exec"), card)
        peaks.append(card.peak)
    facts = {"source": source, "peaks": peaks, "steps": card.stepped}
    return facts | {"room": terms(seed)[1], "draws_by_clock": draws and is_timed}


def terms(seed):
    """The work of a step, and how many times its need the roomy card has."""
    choice = random.Random(seed)
    return choice.choice([500, 4000, 20_000]), choice.uniform(1.5, 3)


@functools.lru_cache(1)
def rewritten(seed):
    return loader.rewritten(programs.program(seed), "train.py")


def trial(seed, plan, is_whole):
    card = account.meter = Card(terms(seed)[0])
    session.install(account.Settings(Trial(**plan), may_skip=lambda: not is_whole), cache=None)
    # The made-up clock starts from the real one, which would make trials differ from one search to the next.
    time.time = time.monotonic = types.MethodType(eval(compile("lambda _: 0.0", "<frozen clock>", "eval")), time)
    errors = []
    try:
        execute(rewritten(seed), card)
    except rounds.Ended:
        pass
    except (LookupError, ArithmeticError) as error:
        errors.append(repr(error))
    loops = session.report()
    steering = uses.report() | {"anchors": {}, "is_deliberate": False, "reach": card.requested()[0], "resident": 0}
    figures = {"peak": card.peak, "steps": card.stepped, "growth": growth.worst(0)}
    return figures | {"errors": errors, "skipped": account.describe(), "loops": loops, "steering": steering}


if __name__ == "__main__":
    loader.install(hooks, calls.NAMES, None)
    # A collection would copy every page of each fork.
    gc.freeze()
    for line in sys.stdin:
        seed, *launch = json.loads(line)
        rewritten(seed)
        print(apart(trial if launch else truth, seed, *launch), flush=True)
