"""Distributed jobs. Some of the ranks run, each in a process of its own, and the others are *absent*.

`launchers` starts those that memspec chooses, and `groups` lets them form process groups without the rest. NCCL moves
nothing, so `collectives` carries their `values` through memspec's `switchboard`.
"""
