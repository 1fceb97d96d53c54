"""Numbers the keys of a vertical table.

This is NumPy, since importing Numba would take more memory than a small limit allows the pivot.
A key is a column of 64-bit words: an integer is one, and text is padded with zeros.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pgomics.kernels.arrays import Integers, Integers32, Mask, Words

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_FIRST_TABLE_BITS = 10
_FIRST_BYTES = np.array([2 ** (8 * n) - 1 for n in range(9)], np.uint64)
_SERIAL_KEYS = 1 << 20
_KEYS_PER_STEP = 1 << 15  # Keeps the intermediate arrays in cache.


class Group(NamedTuple):
    """The keys of one number of words, and where they stand among a chunk's keys."""

    words: Words
    places: Integers | slice


def half_of_pairs(pairs: Integers, *, high: bool) -> Integers:
    """One of the two signed 32-bit keys of each high · 2³² + low."""
    return np.asarray((pairs + 2**31 if high else pairs << 32) >> 32)


def text_spans(joined: bytes, separator: str) -> tuple[Integers, Integers]:
    """The start and length of each key between separators."""
    stops = np.append(
        np.flatnonzero(np.frombuffer(joined, np.uint8) == ord(separator)), len(joined)
    )
    starts = np.append(0, stops[:-1] + 1)
    return starts, stops - starts


def text_groups(joined: bytes, starts: Integers, lengths: Integers) -> Iterator[Group]:
    """No key is empty."""
    at_each_byte: Words = np.ndarray(len(joined), "<u8", joined + bytes(8), strides=(1,))
    n_words = (lengths + 7) >> 3
    counts = np.flatnonzero(np.bincount(n_words))
    for count in counts.tolist():
        places = slice(None) if len(counts) == 1 else np.flatnonzero(n_words == count)
        words = at_each_byte[starts[places] + 8 * np.arange(count)[:, None]]
        words[-1] &= _FIRST_BYTES[lengths[places] - 8 * (count - 1)]
        yield Group(words, places)


class Keys:
    """Gives the keys of all chunks one numbering."""

    def __init__(self, *, are_text: bool) -> None:
        self.count = 0
        self._are_text = are_text
        self._tables: dict[int, _Table] = {}
        self._by_serial_key = np.empty(0, np.int32)

    def number_integers(self, keys: Integers) -> Integers32:
        """Small ones, as a serial column has, are hashed only the first time."""
        largest = int(keys.view(np.uint64).max())
        if largest >= _SERIAL_KEYS:
            return self._hash_integers(keys)
        if (lacking := largest + 1 - len(self._by_serial_key)) > 0:
            self._by_serial_key = np.pad(self._by_serial_key, (0, lacking), constant_values=-1)
        numbers = self._by_serial_key.take(keys)
        if numbers.min() < 0:
            new = np.flatnonzero(np.bincount(keys[numbers < 0]))
            self._by_serial_key[new] = self._hash_integers(new)
            numbers = self._by_serial_key.take(keys)
        return numbers

    def _hash_integers(self, keys: Integers) -> Integers32:
        return self.number([Group(keys.view(np.uint64)[None], slice(None))], len(keys))

    def number(self, groups: Iterable[Group], n_keys: int) -> Integers32:
        numbers = np.empty(n_keys, np.int32)
        for words, places in groups:
            if len(words) not in self._tables:
                self._tables[len(words)] = _Table(len(words))
            table, found = self._tables[len(words)], []
            for start in range(0, words.shape[1], _KEYS_PER_STEP):
                entries = table.find_or_add(words[:, start : start + _KEYS_PER_STEP])
                if n_new := table.size - len(table.numbers):
                    table.numbers = np.append(table.numbers, np.arange(n_new) + self.count)
                    self.count += n_new
                found.append(table.numbers.take(entries))
            numbers[places] = np.concatenate(found)
        return numbers

    def in_order(self) -> tuple[list[str], Integers32]:
        """The names, with integers by value and text by code point, and each number's place."""
        keys = np.empty(self.count, object)
        for table in self._tables.values():
            words = np.ascontiguousarray(table.words[:, : table.size].T, "<u8")
            keys[table.numbers] = words.view(f"S{8 * words.shape[1]}" if self._are_text else "<i8")[
                :, 0
            ]
        listed = keys.tolist()
        order = sorted(range(self.count), key=listed.__getitem__)
        place = np.empty(self.count, np.int32)
        place[order] = np.arange(self.count)
        name = bytes.decode if self._are_text else str
        return [name(listed[number]) for number in order], place


class _Table:
    """An open-addressing hash table that looks up many keys at once. An empty slot holds −1."""

    def __init__(self, n_words: int) -> None:
        self.size = 0
        self.words = np.zeros((n_words, 1), np.uint64)  # Never empty, so that it can be indexed.
        self.numbers = np.empty(0, np.int64)
        self._grow(_FIRST_TABLE_BITS)

    def find_or_add(self, keys: Words) -> Integers32:
        slots = self._first_slots(keys)
        entries = self._slots.take(slots)
        waiting = np.flatnonzero(~self._match(entries, keys))
        slots = slots[waiting]
        while len(waiting):
            self._claim(slots, keys[:, waiting])
            entries[waiting] = self._slots[slots]
            elsewhere = ~self._match(entries[waiting], keys[:, waiting])
            waiting, slots = waiting[elsewhere], (slots[elsewhere] + 1) % len(self._slots)
            if 4 * self.size > len(self._slots):
                self._grow(self._bits + 1)
                return self.find_or_add(keys)
        return entries

    def _claim(self, slots: Integers, keys: Words) -> None:
        """Of the keys that want the same empty slot, one gets it."""
        claims = np.flatnonzero(self._slots[slots] < 0)
        self._slots[slots[claims]] = claims
        winners = claims[self._slots[slots[claims]] == claims]
        if len(winners):
            self._slots[slots[winners]] = np.arange(len(winners)) + self.size
            end = self.size + len(winners)
            if end > self.words.shape[1]:
                self.words = np.pad(self.words, [(0, 0), (0, end)])
            self.words[:, self.size : end], self.size = keys[:, winners], end

    def _match(self, entries: Integers32, keys: Words) -> Mask:
        same = entries >= 0
        for stored, word in zip(self.words, keys, strict=True):
            same &= stored.take(entries, mode="clip") == word
        return same

    def _first_slots(self, keys: Words) -> Integers:
        hashed = keys[0] * _GOLDEN_RATIO
        for word in keys[1:]:
            hashed = (hashed ^ hashed >> np.uint64(32) ^ word) * _GOLDEN_RATIO
        hashed >>= np.uint64(64 - self._bits)
        return np.asarray(hashed.view(np.int64))

    def _grow(self, bits: int) -> None:
        self._bits, self._slots = bits, np.full(1 << bits, -1, np.int32)
        waiting, slots = np.arange(self.size), self._first_slots(self.words[:, : self.size])
        while len(waiting):
            free = self._slots[slots] < 0
            self._slots[slots[free]] = waiting[free]
            left = self._slots[slots] != waiting
            waiting, slots = waiting[left], (slots[left] + 1) % len(self._slots)
