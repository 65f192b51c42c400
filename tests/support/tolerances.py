"""These say how far a number of the compiled function may be from the plain function's."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """A float passes if either of two bounds holds, and an integer only if it is equal.

    The first bound is `ulps` of the float's own magnitude, or of `scale` if that is larger. It is for NumPy only, and
    takes the parts of a complex number one by one, but by the magnitude of the whole. The second is that of `isclose`.
    Its terms are numbers, or dicts from the name of a dtype to a number, in which a missing dtype gets zero.
    Where NumPy's floats have neither bound, even the sign of a zero must match.
    """

    ulps: float = 0
    scale: float = 0
    relative: float | dict = 0
    absolute: float | dict = 0
    equal_nan: bool = True

    def terms(self, dtype):
        """This gives `relative` and `absolute` for a name such as "float32", "torch.float32" or Python's "float"."""
        return [term.get(dtype, 0) if isinstance(term, dict) else term for term in (self.relative, self.absolute)]


EXACT = Tolerance()
FEW_ULPS = Tolerance(ulps=4)
# The sign of a maximum of zeros depends on the order in which they are compared.
UP_TO_ZEROS_SIGN = Tolerance(ulps=0.25)
# Long sums and loops gather errors of rounding, which no count of ulps bounds.
ROUNDING = Tolerance(relative={"float32": 1e-5} | dict.fromkeys(["float64", "complex128", "float", "complex"], 1e-10))

_TENSOR_TERMS = {
    "torch.bfloat16": 4e-2,
    "torch.float16": 5e-3,
    "torch.float32": 1e-4,
    "torch.complex64": 1e-4,
    "torch.float64": 1e-9,
    "torch.complex128": 1e-9,
}
# PyTorch's kernels promise no order of operations. A Python number beside tensors is likely to come out of a float32.
TENSORS = Tolerance(relative=_TENSOR_TERMS | {"float": 1e-5, "complex": 1e-5}, absolute=_TENSOR_TERMS)
# Errors grow on the way back through several layers, and a NaN in a gradient would hide them.
TRAINING = Tolerance(relative=1e-3, absolute=1e-4, equal_nan=False)
