"""A card that only counts bytes, in place of PyTorch. Generated programs call `take` and `train`."""

import random
import sys
from itertools import count

from memspec_probe.loops import session
from memspec_probe.loops.account import Stack

MIB = 1 << 20
# memspec runs a loop's first rounds as they are, so all whole runs draw alike in those.
FIRST_STEPS = 200


class Block:
    def __init__(self, card, size):
        self.card, self.size = card, size
        card.now += size
        card.peak = max(card.peak, card.now)

    def __del__(self):
        self.card.now -= self.size


class BareCard:
    """For a whole run with no probe."""

    def __init__(self, reseed):
        self.reseed, self.now, self.peak, self.stepped = reseed, 0, 0, 0

    def take(self, mib):
        return Block(self, int(mib * MIB))

    def train(self, mib):
        self.peak = max(self.peak, self.now + int(mib * MIB))
        self.stepped += 1
        if self.reseed and self.stepped == FIRST_STEPS:
            random.seed(self.reseed)


class Tensor(Block):
    itemsize = 1
    dtype = "float"
    shape = ()

    def __init__(self, card, size, stack):
        super().__init__(card, size)
        self.shape, self.address = (size,), next(card.addresses)
        card.blocks[self.address] = stack, size
        card.asked, card.requests, card.recent = card.asked + size, card.requests + 1, max(card.recent, card.now)

    def __del__(self):
        super().__del__()
        del self.card.blocks[self.address]


class Card:
    """The probe's `Meter`."""

    def __init__(self, work_a_step):
        self.work_a_step, self.addresses, self.blocks = work_a_step, count(1), {}
        self.now = self.peak = self.recent = self.level = self.stepped = self.asked = self.requests = 0

    def take(self, mib):
        caller = sys._getframe(1)
        return Tensor(self, int(mib * MIB), Stack(0, str(caller.f_lineno), caller.f_back.f_lineno))

    def train(self, mib):
        self.take(mib)
        self.stepped += 1
        session.note_activity(is_step=True)

    def work(self):
        return self.stepped * self.work_a_step

    def count_steps(self):
        return self.stepped

    def optimizers(self):
        return 1

    def are_all_under_way(self):
        return True

    def rise(self):
        rise, self.recent, self.level = self.recent - self.level, self.now, self.now
        return rise

    def live(self):
        return self.now

    def reserved(self):
        return self.peak

    def taken(self, card, at_peak):
        return self.peak if at_peak else self.now

    def census(self, addresses):
        held = {}
        for stack, size in self.blocks.values():
            held[stack] = held.get(stack, 0) + size
        return held, {address: self.blocks[address][0] for address in addresses if address in self.blocks}

    def storage(self, array):
        return array.address, array.shape[0]

    def on_host(self, array):
        return None

    def agree(self, topic, value):
        return [value]

    def requested(self):
        return self.asked, self.requests

    def is_stuck(self, key, has_turned):
        return False
