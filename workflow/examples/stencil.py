"""What one launch of the stencil should leave. Arguments are matched by their names."""

import numpy as np


def reference(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    neighbours = before[:-2, 1:-1] + before[1:-1, :-2] + before[1:-1, 2:] + before[2:, 1:-1]
    after[1:-1, 1:-1] = neighbours / 4
    return after
