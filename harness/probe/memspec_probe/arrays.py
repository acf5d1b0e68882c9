"""A NumPy array of made-up values. With no dimensions, it stands for one of NumPy's scalars."""

from typing import Any

import numpy

from . import steering
from .numbers import MadeUp, made_up, plain


class Array(MadeUp, numpy.ndarray):  # type: ignore[misc]
    def _plain(self) -> Any:
        values = self.view(numpy.ndarray)
        return values if values.ndim else values[()]

    def __getitem__(self, index: Any) -> Any:
        return made_up(self.view(numpy.ndarray)[plain(index)])

    def __index__(self) -> int:
        return steering.size(self._plain().__index__())

    def __round__(self, digits: int | None = None) -> Any:
        return made_up(round(self._plain(), digits))

    def __iter__(self) -> Any:
        return (self[place] for place in range(len(self)))

    def item(self, *index: Any) -> Any:
        return made_up(self._plain().item(*index))

    def tolist(self) -> Any:
        return made_up(self._plain().tolist())

    def argmax(self, *arguments: Any, **options: Any) -> Any:
        return made_up(self._plain().argmax(*arguments, **options))

    def argmin(self, *arguments: Any, **options: Any) -> Any:
        return made_up(self._plain().argmin(*arguments, **options))
