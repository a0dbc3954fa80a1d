"""Menus, sliders and fields that keep their values in a store: the address, or the visitor's drafts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from math import nan
from typing import Any

import marimo as mo

from ...core.errors import AnchorlabError
from . import page
from .place import Store


class Controls:
    """Bind it to a name in its cell, as marimo forgets an element that nothing holds.

    A cell that calls `chosen` gets the controls, and runs again at every change.
    `mo.ui.dictionary` would lose one of two changes that arrive together, such as a key and then a click.
    """

    def __init__(self, store: Store) -> None:
        self.elements: dict[str, Any] = {}
        self._store = store
        self._readers: dict[str, Callable[[], Any]] = {}
        self.chosen, self._announce = mo.state(self)

    @property
    def value(self) -> dict[str, Any]:
        """Raises if a number is not one that its field takes."""
        return {name: read() for name, read in self._readers.items()}

    def __getitem__(self, name: str) -> Any:
        return self._readers[name]()

    def row(self, *names: str) -> mo.Html:
        """Of those named that it has; by default, of all."""
        return page.row(*(self.elements.get(name) for name in names or self.elements))

    def menu(
        self, name: str, label: str, options: Iterable[Any] | Mapping[str, Any], default: Any = ...
    ) -> None:
        """Of a list, or of values by title.

        Without a default it starts on the first, which is stored, since the order of the options may change.
        """
        titled = options if isinstance(options, Mapping) else {str(each): each for each in options}
        value = self._pick(name, list(titled.values()), default)
        title = next(title for title, each in titled.items() if each == value)
        self.elements[name] = page.menu(dict(titled), label, title, self._changer(name, default))

    def checkbox(self, name: str, label: str) -> None:
        value = self._pick(name, [False, True], False)
        self.elements[name] = mo.ui.checkbox(value, label=label, on_change=self._changer(name, False))

    def slider(self, name: str, label: str, steps: Sequence[float], default: float) -> None:
        """The address may name a value between two steps, unless they are a range of whole numbers."""
        shape: dict[str, Any]
        if isinstance(steps, range):
            shape = {"start": steps[0], "stop": steps[-1], "step": 1}
        else:
            asked = _number(self._store.get(name) or "")
            steps = sorted({*steps, default, *[asked] * (steps[0] < asked < steps[-1])})
            shape = {"steps": steps}
        value, change = self._pick(name, steps, default), self._changer(name, default)
        self.elements[name] = mo.ui.slider(
            **shape, value=value, label=label, show_value=True, debounce=True, on_change=change
        )

    def text(self, name: str, label: str = "", default: str = "", *, rows: int = 0, **look: Any) -> None:
        """Its value comes without the space around it."""

        def typed() -> str:
            return default if (text := self._store.get(name)) is None else text

        self._readers[name] = lambda: typed().strip()
        look |= {"label": label, "on_change": self._changer(name, default)}
        look.setdefault("debounce", False)  # or a button pressed at once would miss the last keys
        self.elements[name] = (
            mo.ui.text_area(typed(), rows=rows, full_width=True, **look)
            if rows
            else mo.ui.text(typed(), **look)
        )

    def number(self, name: str, label: str, default: float, least: float, most: float) -> None:
        """Whole if `default` is. It is a text field, as marimo's own turns a bad number into another."""
        self.text(name, label, str(default))
        typed, whole = self._readers[name], isinstance(default, int)

        def read() -> float:
            number = _number(typed())
            if not least <= number <= most or (whole and not number.is_integer()):
                given = f"not {typed()!r:.40}" if typed() else "and is blank"
                kind = "a whole number" if whole else "a number"
                raise AnchorlabError(f"{label} must be {kind} from {least:,} to {most:,}, {given}.")
            return int(number) if whole else number

        self._readers[name] = read

    def upload(self, name: str, label: str, most: int, keep: Callable[[str, bytes], str | None]) -> None:
        """`keep` gets the file's name and content. What it returns is the value."""

        def change(files: Sequence[Any]) -> None:
            self._changer(name, None)(keep(files[0].name, files[0].contents) if files else None)

        self._readers[name] = lambda: self._store.get(name)
        self.elements[name] = mo.ui.file(kind="area", label=label, max_size=most, on_change=change)

    def changed(self, *names: str) -> bool:
        """Whether any is not at its default."""
        return any(self._store.get(name) is not None for name in names)

    def _pick(self, name: str, values: Sequence[Any], default: Any) -> Any:
        """The stored value. One that is not on offer leaves the store, which so names only what is shown."""
        usual = values[0] if default is ... else default
        self._readers[name] = lambda: chosen_among(self._store, name, values, usual)
        self._store.update({name: _stored(self[name], default)})
        return self[name]

    def _changer(self, name: str, default: Any) -> Callable[[Any], None]:
        def change(value: Any) -> None:
            self._store.update({name: _stored(value, default)})
            self._announce(self)

        return change


def chosen_among(store: Store, name: str, values: Sequence[Any], default: Any) -> Any:
    text = store.get(name)
    return default if text is None else next((each for each in values if _written(each) == text), default)


def _stored(value: Any, default: Any) -> str | None:
    """A default is left out, so that it can follow the study: all of its rollouts, after a top-up too."""
    return None if value == default else _written(value)


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    return nan
