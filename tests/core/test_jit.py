import gc

import numba
import numpy as np

from pgomics.kernels.jit import kernel, readonly


def test_a_kernels_array_types_exist_before_threads_can_race_to_make_them():
    @kernel(f"i8({readonly('u2', 5, 'A')})")
    def size(values):
        return values.size

    values = np.zeros((2,) * 5, np.uint16)
    code = numba.typeof(values)._code  # A type that nothing keeps gets a new code each time.
    gc.collect()
    assert numba.typeof(values)._code == code
    assert size(values) == 32
