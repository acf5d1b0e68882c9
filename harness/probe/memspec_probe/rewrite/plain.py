"""What each hook means. A hook gives the same unless a trial forces it, and a compiler traces these in its place."""

import builtins
import itertools
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

# The name under which rewritten code finds the hooks. Classes do not mangle it.
HOOKS = "__memspec__"
# The file that a compiler takes these functions to be from.
TRACED = "<memspec>"
# A counter may not be there yet at the start of a round.
UNSET = (NameError, AttributeError, LookupError, TypeError)
SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
    **{"%": operator.mod, "//": operator.floordiv, "&": operator.and_, ">>": operator.rshift},
    **{"in": lambda item, items: item in items, "not in": lambda item, items: item not in items},
}


def compare(site: str, sign: str, left: Any, right: Any) -> Any:
    return SIGNS[sign](left, right)


def remainder(site: str, sign: str, dividend: Any, modulus: Any, goal: Any) -> Any:
    """`step % 100 == 0`, or with no sign `step % 100` as a condition."""
    return SIGNS[sign](dividend % modulus, goal) if sign else dividend % modulus


def divide(site: str, sign: str, left: Any, right: Any) -> Any:
    return SIGNS[sign](left, right)


def item(site: str, container: Any, key: Any) -> Any:
    return container[key]


def part(site: str, container: Any, start: Any, stop: Any, step: Any) -> Any:
    return container[start:stop:step]


def truth(site: str, subject: Any) -> Any:
    return subject


def link(site: str, operand: Any) -> Any:
    """An operand in a chain of comparisons, or the subject of a `match` on values."""
    return operand


def meet(site: str, subject: Any, goals: Any) -> Any:
    """The subject of any other `match`, with the numbers in its patterns."""
    return subject


def callee(site: str, name: str, function: Any) -> Any:
    return function


def source(function: Any, text: Any, *namespaces: Any) -> Any:
    """What a function named `exec` or `eval` is given."""
    return text


def was(site: str, value: Any) -> Any:
    """The old value, as an update reads it."""
    return value


def count(site: str, value: Any) -> Any:
    """A variable's new value, which was computed from its old one."""
    return value


def owes(site: str) -> bool:
    """Whether a skip has just left this counter behind or, with no site, any."""
    return False


def paid(site: str, value: Any) -> Any:
    return value


def owner(site: str, thing: Any) -> Any:
    """That of an attribute or an item which is about to be stored."""
    return thing


def each(site: str, iterable: Any) -> Any:
    """What a `for` draws from."""
    return iterable


def feed(site: str, iterable: Any) -> Any:
    """The same in a generator, whose loops keep step with whatever draws from it."""
    return iterable


def relay(site: str, iterable: Any) -> Any:
    """The same for `yield from`."""
    return iterable


def rest(iterable: Any) -> Any:
    """What a comprehension uses up at once, or a function is handed."""
    return iterable


def turns(site: str) -> Any:
    """The rounds of a `while`."""
    return itertools.repeat(())


def way_out(site: str, subject: Any) -> Any:
    """The condition under which a loop breaks or returns."""
    return subject


def install(hooks: ModuleType) -> None:
    """As a class, since Dynamo takes no builtin that cannot be called."""
    setattr(builtins, HOOKS, type(HOOKS, (), {name: getattr(hooks, name) for name in dir(hooks) if name[0] != "_"}))
