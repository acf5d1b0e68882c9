"""Compares runs that skip with whole ones, on generated programs: search.py FIRST_SEED COUNT.

Each program is put on two cards. On one that is 1% too small it must not be said to fit. On one with 1.5 to 3 times the
room that it needs, it should. Trials are planned as memspec plans them. A doubt that memspec would settle by a whole
run is counted apart.
"""

import collections
import math
import multiprocessing
import os
import pickle
import random
import signal
import sys
import time
import traceback

sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../../probe"))
sys.dont_write_bytecode = True

import programs
from card import Card
from memspec_probe.loops import account, growth, places, rounds, session
from memspec_probe.rewrite import loader

MOST_TRIALS = 24
MOST_UNKNOWN, FULL_COUNT = 0.05, 20_000
# As in memspec's verdict: what a leak or varied sizes must leave free, and the work up to which a doubt is run whole.
LEAK_MARGIN, GAPS = 1.5, 1.25
CHEAP = 3_000_000


def apart(function, *arguments):
    """In a fork, since the probe's state is a process's."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_PROF, 120)
            os.write(writer, pickle.dumps(function(*arguments)))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(result)


def execute(code, card):
    random.seed(0)
    exec(code, {"take": card.take, "train": card.train, "print": lambda *_: None})


def whole(source):
    """Python runs the program as it was written. One that draws or reads the clock must fit in three such runs."""
    is_fixed = "random." not in source and "time.time" not in source
    return max(whole_at(source, seed, pace) for seed, pace in enumerate([1 / 8] if is_fixed else [1 / 8, 1 / 1024, 64]))


def whole_at(source, seed, seconds_a_step):
    card = Card(0, is_whole=True)
    card.reseed = seed
    time.time = lambda: card.stepped * seconds_a_step
    execute(compile(source, "train.py", "exec"), card)
    return card.peak, card.stepped


def trial(source, work_a_step, way, forced, is_sparing=False):
    card = account.meter = Card(work_a_step, is_whole=False)
    session.install(account.Settings(may_skip=lambda: True, way=way, forced=forced, is_sparing=is_sparing), cache=None)
    has_failed = False
    try:
        execute(loader.rewritten(source, "train.py"), card)
    except rounds.Ended:
        pass
    except (LookupError, ArithmeticError):
        has_failed = True
        if not forced:
            raise
    report, leak = session.report(), growth.worst(0) or {}
    due = card.peak + leak.get("unmeasured", 0)
    safe = float("inf") if leak.get("is_endless") else card.peak + LEAK_MARGIN * leak.get("unmeasured", 0)
    return {
        **report,
        "way": way,
        "forced": forced,
        "has_failed": has_failed,
        "is_chancy": is_sparing or any(place.is_gate and place.is_open for place in places.tests()),
        "least": max(card.peak, 0 if leak.get("is_doubtful", True) else leak["taken"] + leak["unmeasured"]),
        "safe": max(safe, due * GAPS if report["is_varied"] else 0),
        "tests": places.report(),
        "has_read": bool(card.uses),
        "steps": card.stepped,
    }


def is_branch(test):
    return test["is_open"] and len(test["worth_forcing"]) == 2


def untried(trials):
    highs = [run for run in trials if run["way"] == "high" and trials[0]["has_draws"]]
    gates = {test["key"] for run in highs for test in run["tests"] if is_branch(test)}

    def counted(run):
        return [test for test in run["tests"] if run["way"] == "high" or test["key"] not in gates]

    seen, kept, wanted, operands = set(), set(), {}, collections.defaultdict(list)
    for run in trials:
        for test in counted(run):
            key, outcomes = test["key"], test["outcomes"]
            seen |= {(key, outcome) for outcome in ([test["usual"]] if test["is_erratic"] else outcomes)}
            kept |= {(key, run["forced"].get(key, test["last"] if len(outcomes) == 1 else None))}
            operands[key] += [] if run["forced"] else [test["operands"]]
    for run in trials:
        for test in counted(run):
            key, first = test["key"], test["outcomes"][0]
            differs = test["after"] and any(len(set(each)) > 1 for each in zip(*operands[key], strict=False))
            if test["is_open"] or differs:
                for outcome, must_be_kept in ((not first, test["is_gate"]), (first, test["is_gate"] or differs)):
                    had = kept if must_be_kept else seen
                    if (key, outcome) not in had and outcome in test["worth_forcing"]:
                        wanted.setdefault(key, (run, outcome))
    return wanted


def trials_of(source, work_a_step):
    trials = [apart(trial, source, work_a_step, "usual", {})]
    trials += [apart(trial, source, work_a_step, way, {}) for way in ("low", "high") if trials[0]["has_read"]]
    while (wanted := untried(trials)) and len(trials) < MOST_TRIALS:
        key, (base, outcome) = next(iter(wanted.items()))
        forced = base["forced"] | {key: outcome}
        if any((run["way"], run["forced"]) == (base["way"], forced) for run in trials):
            break
        trials.append(apart(trial, source, work_a_step, base["way"], forced))
    if rare := {test["key"]: not test["usual"] for test in trials[0]["tests"] if is_branch(test)}:
        trials.append(apart(trial, source, work_a_step, "usual", rare, True))
    return trials, bool(wanted)


def verdict(trials, is_unfinished, capacity):
    if all(run["least"] > capacity for run in trials):
        return "does_not_fit"
    natural = {
        (test["key"], it) for run in trials if not run["has_failed"] for test in run["tests"] for it in test["outcomes"]
    }

    def has_lost_an_outcome(run):
        return run["has_failed"] and not natural.issuperset(run["forced"].items())

    steady = [run for way in ("high", "low") for run in trials if run["way"] == way and not run["is_chancy"]]

    def stands(run, doubt):
        if steady and run["is_chancy"] and doubt["kind"] in ("varying", "rising"):
            return False
        return not steady or doubt["kind"] != "varying" or doubt in steady[0]["doubts"]

    doubts = [doubt for run in trials for doubt in run["doubts"] if stands(run, doubt)]
    is_sure = not (doubts or is_unfinished or any(map(has_lost_an_outcome, trials)))
    return "fits" if is_sure and all(run["safe"] <= capacity for run in trials) else "unknown"


def compare(seed):
    source, choice = programs.program(seed), random.Random(seed)
    peak, steps = apart(whole, source)
    try:
        trials, is_unfinished = trials_of(source, choice.choice([500, 4000, 20_000]))
    except EOFError:
        return seed, "crashed", "crashed", 0, 0, 0
    tight, roomy = (verdict(trials, is_unfinished, peak * share) for share in (0.99, choice.uniform(1.5, 3)))
    is_cheap = (trials[0]["work"] or math.inf) <= CHEAP
    roomy = "run whole" if roomy == "unknown" and is_cheap else roomy
    return seed, tight, roomy, steps, trials[0]["steps"], len(trials)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with multiprocessing.get_context("fork").Pool() as pool:
        seeds, tight, roomy, steps, run, trials = zip(*pool.map(compare, range(first, first + count), 8), strict=True)
    for name, verdicts, right in (("too small", tight, "does_not_fit"), ("with room", roomy, "fits")):
        print(f"{count:,} programs on a card {name}: {dict(sorted(collections.Counter(verdicts).items()))}")
        for wrong in set(verdicts) - {right, "run whole"} - {"unknown" if right != "fits" else ""}:
            print(f"  {wrong}, by seed:", *[seed for seed, it in zip(seeds, verdicts, strict=True) if it == wrong][:30])
    print(
        f"the first trial ran {sum(run) / sum(steps):.1%} of the steps, and there were {sum(trials) / count:.2f} trials"
    )
    # A small sample may be two standard deviations off.
    most = MOST_UNKNOWN * count + (2 * math.sqrt(MOST_UNKNOWN * count) if count < FULL_COUNT else 0)
    misses = count - roomy.count("fits") - roomy.count("run whole")
    sys.exit(bool({"fits", "crashed"} & set(tight)) or misses > most)
