"""RDKit's drawing of a molecule, as an image in matplotlib's axes."""

from __future__ import annotations

from io import BytesIO
from typing import Any

import numpy as np

from sksmg.graphs.forms import molecules
from sksmg.plot._display import inches

PIXELS_PER_INCH = 250
# Small molecules are not blown up beyond this bond length, in inches.
BOND = 0.45


def draw_molecule(ax: Any, graph: Any, rgba: np.ndarray | None) -> None:
    """Draw the molecule, with a disc of each atom's colour behind it."""
    from matplotlib.image import imread
    from rdkit.Chem.Draw import rdMolDraw2D

    mol = molecules.parse(graph)
    if mol.GetNumConformers() and mol.GetConformer().Is3D():
        mol.RemoveAllConformers()  # a projection would hide atoms behind one another
    width, height = np.maximum(inches(ax) * PIXELS_PER_INCH, 50).astype(int).tolist()
    drawer = rdMolDraw2D.MolDraw2DCairo(width, height)
    options = drawer.drawOptions()
    options.useBWAtomPalette()  # colour is for the values alone
    options.fixedBondLength = BOND * PIXELS_PER_INCH / 1.5
    options.bondLineWidth = 3 if mol.GetNumAtoms() <= 60 else 1.5
    options.baseFontSize, options.maxFontSize, options.padding = 0.5, -1, 0.04
    options.atomHighlightsAreCircles, options.highlightRadius = True, 0.5
    options.clearBackground = False
    colours = {} if rgba is None else dict(enumerate(map(tuple, rgba.tolist())))
    drawer.DrawMolecule(
        mol, highlightAtoms=list(colours), highlightBonds=[], highlightAtomColors=colours
    )
    drawer.FinishDrawing()
    image: Any = imread(BytesIO(drawer.GetDrawingText()))
    # A layout engine may yet reshape the axes, and empty margins would then shrink the drawing.
    ink: Any = image[:, :, 3] > 0
    ax.imshow(image[_trimmed(ink.any(axis=1)), _trimmed(ink.any(axis=0))])
    ax.set_aspect("equal", adjustable="datalim")
    ax.autoscale()
    ax.set_axis_off()


def _trimmed(ink: np.ndarray) -> slice:
    """The rows or columns without the empty ones at both ends, but at least two thirds of all."""
    cut = min(int(ink.argmax()), int(ink[::-1].argmax()), len(ink) // 6)
    return slice(cut, len(ink) - cut)
