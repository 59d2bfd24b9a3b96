"""What a summary holds, and its saved form."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from .. import storage
from .._types import Floats
from ..describe import decode_label, encode_label
from ..engine.plan import Moments, Shape
from ..inference.design import Cell, Design, Leaf, Weighting
from ..inference.ranges import ReturnRange


@dataclass(frozen=True)
class Contents:
    #: What must be equal for two summaries to merge.
    setup: dict[str, Any]
    design: Design
    shape: Shape
    segments: list[Any] | None
    #: A digest of each part that went in, so that none is added twice.
    parts: list[str]
    skipped_rows: int
    #: Whether a unit could have rows in another part, and whether the caller has said that none does.
    is_grouped: bool
    is_disjoint: bool
    ranges: list[ReturnRange]
    #: `moments` and `sketches`; `replicates` and `power_sums`; `edges`, `bins` and `cells`.
    arrays: dict[str, Floats]

    @property
    def moments(self) -> Moments:
        return Moments(self.shape.compile(), self.arrays["moments"])

    def save(self, path: storage.PathLike) -> None:
        document = {name: value for name, value in vars(self).items() if name != "arrays"}
        document |= {
            "design": asdict(self.design),
            "shape": asdict(self.shape),
            "segments": self.segments and list(map(encode_label, self.segments)),
        }
        storage.save(path, "summary", document, self.arrays)

    @classmethod
    def load(cls, path: storage.PathLike) -> Contents:
        with storage.loading(path, "summary") as (document, arrays):
            design, shape = document["design"], document["shape"]
            lists = {
                name: [kind(**entry) for entry in design[name]]
                for name, kind in (("cells", Cell), ("weightings", Weighting), ("leaves", Leaf))
            }
            formulas = [(terms, pairs, list(map(tuple, steps))) for terms, pairs, steps in shape["formulas"]]
            return cls(
                **{
                    name: document[name]
                    for name in ("setup", "parts", "skipped_rows", "is_grouped", "is_disjoint")
                },
                design=Design(**design | lists),
                shape=Shape(
                    **shape
                    | {
                        "terms": list(map(tuple, shape["terms"])),
                        "pairs": list(map(tuple, shape["pairs"])),
                        "formulas": formulas,
                    }
                ),
                segments=document["segments"] and list(map(decode_label, document["segments"])),
                ranges=[ReturnRange(*own) for own in document["ranges"]],
                arrays=arrays,
            )


def plain(value: Any) -> Any:
    """As it will be after saving, so that it compares equal."""
    return json.loads(json.dumps(value))
