"""Reads a JSON file a part at a time, because a fleet's results.json would fill the memory."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

_FIRST_READ = 8 << 20
_SPACE = re.compile(r"[ \t\r\n]*")


class JsonStream:
    """Raises ValueError for what is not JSON."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._text, self._at = "", 0

    def next_is(self, mark: str) -> bool:
        """An empty mark stands for the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space
            self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1] == mark

    def value(self) -> Any:
        self.next_is("")
        if len(self._text) - self._at < _FIRST_READ:
            self._read_more()
        while True:
            try:
                value, self._at = json.JSONDecoder().raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                if not self._read_more():
                    raise ValueError(error.msg) from None

    def names(self) -> Iterator[str]:
        """Enters an object. The caller reads the value of each member that this names."""
        for _ in self._parts("{", "}"):
            if not self.next_is('"'):
                raise ValueError("Expecting the name of a member")
            name = self.value()
            self.skip(":")
            yield name

    def elements(self) -> Iterator[Any]:
        return (self.value() for _ in self._parts("[", "]"))

    def skip(self, mark: str) -> None:
        if not self.next_is(mark):
            raise ValueError(f"Expecting {mark!r}" if mark else "Extra data")
        self._at += len(mark)

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self.skip(opening)
        if not self.next_is(closing):
            yield
            while not self.next_is(closing):
                self.skip(",")
                yield
        self.skip(closing)

    def _read_more(self) -> bool:
        """At least doubles what is unread, so that a long value is parsed only a few times."""
        more = self._file.read(max(_FIRST_READ, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
