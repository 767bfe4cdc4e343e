"""`fields` tables and --field options: NAME = "SELECTOR@ATTRIBUTE"."""

import re
from collections.abc import Iterable, Mapping

from crawler.config import values
from crawler.errors import UsageError
from crawler.model.fields import Field, FieldRules
from crawler.urls import hide_password

FieldTable = dict[str, Field | None]  # None takes away a field of a less specific table

_NAME = re.compile(r"(\w[\w-]{0,63})(\[\])?")
_ATTRIBUTE = re.compile(r"(.*)(?<!\\)@([\w:.-]+)", re.DOTALL)


def read_fields(value: object) -> FieldTable:
    table: FieldTable = {}
    for written, text in values.table(value).items():
        if not (name := _NAME.fullmatch(written.strip())):
            raise values.BadValue(f"cannot be called {written!r}. Use letters, digits, '_' and '-', and [] for a list")
        if name[1] in table:
            raise values.BadValue(f"names {name[1]} twice. Remove one")
        table[name[1]] = None if text == "" else _field(name[1], text, is_list=bool(name[2]))
    return table


def typed_fields(options: Iterable[str]) -> dict[str, str]:
    """The table that --field options stand for."""
    table: dict[str, str] = {}
    for option in options:
        name, equals, text = map(str.strip, option.partition("="))
        if not equals or not _NAME.fullmatch(name):
            raise UsageError(
                f"--field {hide_password(option)!r} must be NAME=SELECTOR, "
                "like price=.price, image=img@src or 'tags[]=.tag'."
            )
        if name in table:
            raise UsageError(f"--field names {name} twice. Remove one, or join the two selectors with a comma.")
        table[name] = text
    return table


def checked_fields(table: Mapping[str, str] | None) -> dict[str, str]:
    """A table that a program gave, as it was written."""
    values.read_table({"fields": table or {}}, {"fields": read_fields}, str)
    return dict(table or {})


def overlaid(earlier: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """Two tables as they were written, the later overriding the earlier name by name."""
    by_name = {name.strip().removesuffix("[]"): (name, text) for name, text in (*earlier.items(), *later.items())}
    return dict(by_name.values())


def check_kinds(rules: FieldRules) -> None:
    """A column has one type."""
    is_list = rules.columns()
    for field in rules.all():
        if field.is_list != is_list[field.name]:
            raise UsageError(
                f"The field {field.name} is a list for some hosts and one value for others. "
                "Write [] after its name everywhere or nowhere."
            )


def _field(name: str, text: object, *, is_list: bool) -> Field:
    split = _ATTRIBUTE.fullmatch(text.strip()) if isinstance(text, str) else None
    try:
        selector = values.selector(split[1] if split else text)
    except values.BadValue:
        raise values.BadValue(
            f"has a bad selector for {name}: {text!r}. Write CSS for an element's text, like .price, "
            "and add @ for an attribute, like img.main@src"
        ) from None
    return Field(name, selector, split[2] if split else None, is_list)
