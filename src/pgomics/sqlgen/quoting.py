"""Names and values as SQL text, for the places where a parameter cannot stand."""


def identifier(*parts: str) -> str:
    """A quoted name, qualified if it has several parts."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(value: str | float | None) -> str:
    """A constant. Floats keep every bit, and text is safe whatever the server's settings."""
    if value is None:
        return "NULL"
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted
    if isinstance(value, float):
        return f"'{float(value)!r}'::float8"
    return str(value)
