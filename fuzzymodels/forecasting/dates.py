"""Labels that are text become dates, months or quarters. A day and a month that could swap are never guessed."""

import re
from itertools import combinations

import pandas as pd

from fuzzymodels.common.errors import InputError

# The patterns are for a date's words and numbers with one space between them, as `_words` gives them.
ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_PLAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%G w %V %u")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%Y m %m")
_QUARTER = re.compile(r"(?P<before>\d{4} )?q (?P<quarter>[1-4])(?P<after> \d{4})?")
_WEEK = re.compile(r"\d{4} w \d\d?")
_COMPACT_DAY = r"(?:1[6-9]|2[01])\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_COMPACT_MONTH = r"(?:1[6-9]|2[01])\d\d(?:0[1-9]|1[0-2])"
_CLOCK = re.compile(r"(?<![\d:])t?(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?$")
_CLOCK_AFTER_T = re.compile(r"(?<=\d)t(?=\d\d:)")
_ZONE = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_ZONED = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*" + _ZONE
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|of|at)\b|(?<=\d)(?:st|nd|rd|th)\b")
_HALF_DAY = 12  # hours


def read_dates(labels: pd.Index, order: str | None = None) -> pd.Index:
    """Return the dates, periods or whole numbers that the labels write. `order` is a key of ORDERS, or None."""
    texts = pd.Series(labels.astype(str)).str.strip()
    return _read(texts, order).rename(labels.name)


def _read(texts: pd.Series, order: str | None) -> pd.Index:
    if texts.str.fullmatch(_COMPACT_DAY).all():
        return _complete(_parsed(texts, ("%Y%m%d",)), texts)
    if texts.str.fullmatch(_COMPACT_MONTH).all():
        return _complete(_parsed(texts, ("%Y%m",)), texts).to_period("M")
    if texts.str.fullmatch(r"-?\d{1,18}(?:\.0+)?").all():
        return pd.Index(texts.str.partition(".")[0].astype("int64"))
    if texts.str.fullmatch(_ZONED).all():
        return _zoned(texts)
    days, clocks = zip(*map(_day_and_clock, texts), strict=True)
    words = pd.Series(map(_words, days))
    if _QUARTER.fullmatch(words[0]):
        return _complete(words.map(_quarter_start), texts).to_period("Q")
    months = _parsed(words, _MONTHS)
    if months.isna().all() and words.str[:3].nunique() > 1:  # under one name, Jan-10 and Jan-11 could be days
        months = _parsed(words, ("%b %y",))
    if pd.notna(months[0]):
        return _complete(months, texts).to_period("M")
    return _complete(_days(words, texts, order) + pd.to_timedelta(pd.Series(clocks), unit="s"), texts)


def _zoned(texts: pd.Series) -> pd.Index:
    """Return times in UTC, since their offsets may differ. Local midnights stand for their days."""
    local = _complete(_parsed(texts.str.replace(_ZONE, "", regex=True), ("ISO8601",)), texts)
    if local.is_normalized:
        return local
    return _complete(pd.to_datetime(texts.str.replace("UTC", "Z"), format="ISO8601", utc=True, errors="coerce"), texts)


def _day_and_clock(text: str) -> tuple[str, float]:
    """Return the text without its time of day, and that time in seconds."""
    text = _CLOCK_AFTER_T.sub(" ", text.lower())
    clock = _CLOCK.search(text)
    if clock is None:
        return text, 0.0
    hours, minutes, seconds = (float(part or 0) for part in clock.group(1, 2, 3))
    if hours > 24 or minutes >= 60 or seconds >= 60:
        return text, 0.0  # no pattern reads this, so it is refused
    if clock[4]:
        hours = hours % _HALF_DAY + (_HALF_DAY if clock[4] == "p" else 0)
    return text[: clock.start()], 3600 * hours + 60 * minutes + seconds


def _words(day: str) -> str:
    """Return the numbers and the first letters of the words, without weekdays. A week gets its Monday."""
    pieces = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", day))
    words = " ".join(piece if piece.isdigit() else piece[:3] for piece in pieces)
    return f"{words} 1" if _WEEK.fullmatch(words) else words


def _quarter_start(words: str) -> pd.Timestamp:
    found = _QUARTER.fullmatch(words)
    if found is None or bool(found["before"]) == bool(found["after"]):
        return pd.NaT
    return pd.Timestamp(int(found["before"] or found["after"]), 3 * int(found["quarter"]) - 2, 1)


def _days(words: pd.Series, texts: pd.Series, order: str | None) -> pd.Series:
    """Read the days in the given order, or else in the one order that makes a date of every text."""
    if order is not None:
        return _parsed(words, (*_PLAIN_DAYS, *ORDERS[order]))
    readings = {each: _parsed(words, (*_PLAIN_DAYS, *patterns)) for each, patterns in ORDERS.items()}
    if not readings["ymd"].is_monotonic_increasing:  # few people write so, yet most two-digit years would allow it
        del readings["ymd"]
    complete = [each for each, days in readings.items() if days.notna().all()]
    for first, second in combinations(complete, 2):
        if (differs := readings[first] != readings[second]).any():
            row = differs.idxmax()
            raise InputError(
                f"The date {texts[row]!r} could be {readings[first][row]:%d %B %Y} or "
                f"{readings[second][row]:%d %B %Y}, and no other date settles it. Say which with --date-order {first} "
                f"or --date-order {second} (in Python, convert the labels with pd.to_datetime)."
            )
    return max(readings.values(), key=pd.Series.count)


def _parsed(texts: pd.Series, patterns: tuple[str, ...]) -> pd.Series:
    """Read each text by the first pattern that suits it. One that none suits gives NaT."""
    dates = pd.Series(pd.NaT, index=texts.index, dtype="datetime64[us]")
    for pattern in patterns:
        if (is_open := dates.isna()).any():
            dates[is_open] = pd.to_datetime(texts[is_open], format=pattern, errors="coerce").dt.as_unit("us")
    return dates


def _complete(dates: pd.Series, texts: pd.Series) -> pd.DatetimeIndex:
    if dates.isna().any():
        row = dates.isna().idxmax()
        where = f"after {texts[row - 1]!r}" if row else "in the first row"
        raise InputError(
            f"The label {texts[row]!r} {where} is no date, or is not written like the others. A series is labelled "
            "by whole numbers, or by dates such as 2024-03-31, 31 March 2024, 2024-03 or 2024Q1."
        )
    return pd.DatetimeIndex(dates)
