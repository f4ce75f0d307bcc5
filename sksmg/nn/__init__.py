"""Plain torch modules that also work alone on a PyG batch."""

from sksmg.nn.residual_conv import ResidualSMGConv
from sksmg.nn.smg import SoftMaskGNN, Trace
from sksmg.nn.smg_conv import SMGConv
from sksmg.nn.soft_mask import SoftMask
from sksmg.nn.sparsifier import Sparsifier

__all__ = ["ResidualSMGConv", "SMGConv", "SoftMask", "SoftMaskGNN", "Sparsifier", "Trace"]
