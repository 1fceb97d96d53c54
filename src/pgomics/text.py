"""Text for people to read. It imports nothing, so that a quick command can use it."""


def printable(text: str) -> str:
    """Control characters spelled out, so that a name cannot drive a terminal or break a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def shortened(text: str) -> str:
    """A cell or a name, short enough for a message."""
    return printable(text if len(text) <= 60 else f"{text[:57]}...")


def excerpt(text: str) -> str:
    return f'"{shortened(text)}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
