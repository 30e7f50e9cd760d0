"""A table written in any dialect reads back equal, and a damaged one is refused or equal, but never different."""

import bz2
import csv
import gzip
import io
import lzma
import random

import numpy as np
import pytest

import fuzzymodels as fm

PACKERS = [bytes, bytes, bytes, gzip.compress, bz2.compress, lzma.compress]
LABELS = ["north", "New York", "a,b", 'the "old" mill', "x;y", "Run 1 of 2", "São Paulo", "a|b"]


def drawn_file(draw):
    """Rows of text with the header first, the expected parts by variable, the labels, and the dialect."""
    count, separator = draw.randint(2, 7), draw.choice(",;\t| ")
    decimal = draw.choice(".,")

    def numbers(low):
        return np.array([draw.randint(4 * low, 400) / 4 for _ in range(count)])

    def text(value):
        return f"{value:g}".replace(".", decimal)

    columns, expected = [], {}
    for name in draw.sample(["load", "wear", "speed", "price"], draw.randint(2, 3)):
        center, left, right, zero = numbers(-50), numbers(1), numbers(1), np.zeros(count)
        form = draw.choice(["crisp", "spread", "ends", "plus minus", "brackets", "sides"])
        if form == "crisp":
            columns.append([name, *map(text, center)])
            expected[name] = center, center, zero, zero
        elif form == "spread":
            columns += [[name, *map(text, center)], [f"{name}_spread", *map(text, left)]]
            expected[name] = center, center, left, left
        elif form == "ends":
            low, high = draw.choice([("_min", "_max"), (".min", ".max"), ("Min", "Max"), ("_lower", "_upper")])
            columns += [[name + low, *map(text, center)], [name + high, *map(text, center + right)]]
            expected[name] = center, center + right, zero, zero
        elif form == "plus minus":
            columns.append([name, *(f"{text(c)} ± {text(s)}" for c, s in zip(center, left, strict=True))])
            expected[name] = center, center, left, left
        elif form == "brackets":
            columns.append([name, *(f"[{text(c)}, {text(c + r)}]" for c, r in zip(center, right, strict=True))])
            expected[name] = center, center + right, zero, zero
        else:
            cells = (f"{text(c)} -{text(a)}/+{text(b)}" for c, a, b in zip(center, left, right, strict=True))
            columns.append([name, *cells])
            expected[name] = center, center, left, right
    draw.shuffle(columns)
    rows = [list(row) for row in zip(*columns, strict=True)]
    if draw.random() < 0.25:
        rows.insert(1, [draw.choice(["mm", "[kN]", "m/s"])] * len(columns))
    labels = draw.sample(LABELS, count) if draw.random() < 0.5 else None
    if labels:
        rows = [[label, *row] for label, row in zip([""] * (len(rows) - count) + labels, rows, strict=True)]
    return rows, expected, labels or list(range(count)), separator


def saved(draw, rows, separator, path):
    text, end = io.StringIO(), draw.choice(["\n", "\r\n", "\r"])
    text.write(draw.choice(["", "", "Trials\n", "Trials of spring, final\n\n", "\n", '"Two\nlines"\n\n']))
    is_bare = separator != " " or all(map(all, rows))
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]) if is_bare else csv.QUOTE_ALL
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    content = draw.choice(["", "\ufeff"]) + text.getvalue() + draw.choice(["", "\n"])
    path.write_bytes(draw.choice(PACKERS)(content.replace("\n", end).encode()))
    return draw.choice([path, io.BytesIO(path.read_bytes())])


def assert_equal(table, expected, labels):
    assert (sorted(table), list(table.index)) == (sorted(expected), labels)
    for name, parts in expected.items():
        assert np.array_equal(table[name].astype("fuzzy").array.parts, parts)


@pytest.mark.parametrize("seed", range(4))
def test_every_dialect_reads_back_equal(tmp_path, seed):
    draw = random.Random(seed)
    for _ in range(75):
        rows, expected, labels, separator = drawn_file(draw)
        assert_equal(fm.read_table(saved(draw, rows, separator, tmp_path / "table")), expected, labels)


@pytest.mark.parametrize("seed", range(4))
def test_a_stray_separator_never_changes_the_numbers(tmp_path, seed):
    draw, refused = random.Random(seed), 0
    for _ in range(75):
        rows, expected, labels, separator = drawn_file(draw)
        body, position = rows[-len(labels) :], draw.randint(1, len(rows[0]))
        for row in draw.choice([body, [draw.choice(body)], rows[:1]]):
            row.insert(position, "")
        try:
            table = fm.read_table(saved(draw, rows, separator, tmp_path / "table"))
        except fm.InputError:
            refused += 1
        else:
            assert_equal(table, expected, labels)
    assert 0 < refused < 75
