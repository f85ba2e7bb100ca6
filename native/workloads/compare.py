"""How far a result is from its reference."""

import torch
from torch import Tensor


def worst_row(result: Tensor, reference: Tensor) -> float:
    """The largest distance between a row and its reference, as a share of that row's length or of the mean length, if that is more.

    Zeros give 1, noise gives about 1.4, and a value that is not finite gives NaN or infinity. So does a reference of zeros.
    """
    lengths = torch.linalg.vector_norm(reference.float(), dim=-1)
    distances = torch.linalg.vector_norm(result.float() - reference.float(), dim=-1)
    return float((distances / lengths.maximum(lengths.mean())).max())
