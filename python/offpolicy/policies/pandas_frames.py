"""Handing a log's columns to a user's model as pandas had them."""

from __future__ import annotations

from typing import Any

from ..errors import InputError, suggestion


def pandas() -> Any:
    try:
        import pandas as pd
    except ImportError as error:
        raise InputError(
            "A model that takes its columns by name needs pandas: pip install pandas."
        ) from error
    return pd


def to_pandas(frame: Any, categories: dict[str, Any]) -> Any:
    """A Polars frame, with these categorical types. Polars' own conversion would need PyArrow."""
    plain = pandas().DataFrame({values.name: values.to_numpy() for values in frame})
    categorical = [name for name, kind in frame.schema.items() if str(kind).startswith(("Cat", "Enum"))]
    return plain.astype(dict.fromkeys(categorical, "category") | categories)


def fitted_names(model: Any) -> list[str] | None:
    """The columns that a model was fitted on, if they had names."""
    names = list(map(str, getattr(model, "feature_names_in_", ())))
    # LightGBM makes these up for an array.
    is_made_up = names == [f"Column_{place}" for place in range(len(names))]
    return None if is_made_up else names


def matched_names(wanted: list[str], given: list[str], model: str, holder: str) -> dict[str, str]:
    """The `given` name for each that a model wants. LightGBM writes a name's spaces as underscores."""
    matched = {}
    for name in wanted:
        alike = [name] if name in given else [other for other in given if other.replace(" ", "_") == name]
        if len(alike) != 1:
            raise InputError(
                f"{model} was fitted on {name!r}, which {holder} lacks. {suggestion(name, given)}"
            )
        matched[name] = alike[0]
    return matched


def categorical_names(model: Any) -> list[str]:
    """The columns that a fitted LightGBM or XGBoost model takes as pandas categories."""
    names = fitted_names(model) or []
    if hasattr(model, "get_booster"):
        kinds = model.get_booster().feature_types or ()
        return [name for name, kind in zip(names, kinds, strict=False) if kind == "c"]
    booster = getattr(model, "booster_", None)
    if booster is None or not booster.pandas_categorical:
        return []
    places = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    return [names[place] for place in places] if len(places) == len(booster.pandas_categorical) else []
