"""Skips the rounds of a long loop that are shown not to matter. It knows PyTorch only as a `Meter`.

Rewritten code calls `hooks`, which note its numbers in `tracks`, each at one of the `places`. A `watch` on each loop
that works the GPU fits a `course` to each number. A test is then a setting, which never moves; or foreseeable, and
the `plan` stops for each of its turns; or else open, and a trial of its own forces it. Counters, lists and `sources`
are moved on past the skipped rounds. What can be neither foreseen nor forced is a doubt, and goes in the `account`.
"""
