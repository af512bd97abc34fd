"""Whatever a tool returns, as JSON data. numpy and the data frame libraries are not imported."""

import math
from collections.abc import Mapping, Set, ValuesView
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python


def plain(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case bytes() | bytearray():
            return value.decode(errors="replace")
        case Mapping():
            return {_key(key): plain(each) for key, each in value.items()}
        case list() | tuple() | Set() | ValuesView() | range():
            return [plain(each) for each in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    with suppress(Exception):
        return to_jsonable_python(value, inf_nan_mode="null", fallback=_unknown_to_pydantic)
    return written(value)


def written(value: Any) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _key(key: Any) -> Any:
    key = plain(key)
    return ", ".join(map(str, key)) if isinstance(key, list | dict) else key


def _unknown_to_pydantic(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "reset_index"):
        return plain(_from_pandas(value))
    if hasattr(kind, "tolist"):  # numpy, whose times would become bare counts of nanoseconds
        is_time = getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m")
        return plain((value.astype(str) if is_time else value).tolist())
    for method in ("to_dicts", "to_pylist", "to_list"):  # Polars and Arrow
        if hasattr(kind, method):
            return plain(getattr(value, method)())
    return written(value)


def _from_pandas(table: Any) -> Any:
    """A frame is a list of rows. An index that only numbers them is left out."""
    index = table.index
    has_labels = any(name is not None for name in index.names) or index.dtype.kind not in "iu"
    if table.ndim == 1 and not has_labels:
        return table.tolist()
    if table.ndim == 1 and index.is_unique:
        return table.to_dict()
    if has_labels:
        table = table.reset_index(allow_duplicates=True)
    if table.columns.is_unique:
        return table.to_dict("records")
    return {"columns": table.columns.tolist(), "data": list(table.itertuples(False, None))}
