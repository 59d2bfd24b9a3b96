"""Type names that many modules share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Codes: TypeAlias = NDArray[np.uint32]
Offsets: TypeAlias = NDArray[np.uintp]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
Range: TypeAlias = tuple[float, float]
#: A column name, or values shaped like the rewards.
Column: TypeAlias = Any
#: A NumPy array or a Polars series.
Values: TypeAlias = Any
