"""Measures how two screenshots differ, and tells rendering noise from a real change."""

import io
import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.baselines import Change

MOST_PIXELS = 30_000_000
Pixels = NDArray[Any]

_FAINT = 5
"""Levels of 255 by which colour profiles and dithering move a flat colour."""
_BLUR = 0.8
_SMOOTHING = 0.15
"""The share of an edge's contrast that font smoothing may add or take away."""
_NUDGES = (0, -0.33, 0.33, -0.67, 0.67, -1, 1)
_MOST_MOVES = 6
_MARGIN = 16


@dataclass(frozen=True)
class Difference:
    change: Change
    summary: str
    image: bytes
    """The new screenshot, faded, with noise in yellow and the rest in red."""


def compare(before: bytes, after: bytes) -> Difference:
    """Whatever cannot be shown to be noise or movement is content. Raises BadInput."""
    images = [_opened(before), _opened(after)]
    width, height = (max(sides) for sides in zip(*(image.size for image in images), strict=True))
    if width * height > MOST_PIXELS:
        raise BadInput(f"together the screenshots span over {MOST_PIXELS // 10**6} megapixels")
    old, new = (
        np.pad(np.asarray(i), ((0, height - i.height), (0, width - i.width), (0, 0)), "edge")
        for i in images
    )
    differing = (old != new).any(axis=2)
    real = np.zeros_like(differing)
    if differing.any():
        window = _bounds(differing, _MARGIN)
        real[window] = differing[window] & ~_is_noise(old[window], new[window])
    count = int(differing.sum())
    words = [f"{count:,} of {differing.size:,} pixels differ ({count / differing.size:.2%})."]
    change: Change = "noise"
    if images[0].size != images[1].size:
        change = "layout"
        words.append("The size went from {}x{} to {}x{}.".format(*images[0].size, *images[1].size))
    if real.any():
        moves, unexplained = _moves(old, new, real)
        change = "layout" if moves and not unexplained.any() else "content"
        if change == "layout":
            words.append(f"A layout change: the same content moved by {', '.join(moves)}.")
        else:
            rows, columns = _bounds(unexplained if unexplained.any() else real, 0)
            words.append(
                f"A content change, within x {columns.start} to {columns.stop} "
                f"and y {rows.start} to {rows.stop}."
            )
    elif change == "noise":
        words.append("It is rendering noise: smoothing, faint colour, or shifts of up to a pixel.")
    return Difference(change, " ".join(words), _picture(new, differing, real))


def _opened(data: bytes) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP"))
            if image.width * image.height > MOST_PIXELS:
                raise BadInput(f"a screenshot is over {MOST_PIXELS // 10**6} megapixels")
            white = Image.new("RGBA", image.size, "white")
            return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BadInput("a screenshot is damaged, or no PNG, JPEG or WebP image") from None


def _bounds(mask: Pixels, margin: int) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return (
        slice(max(0, rows[0] - margin), rows[-1] + 1 + margin),
        slice(max(0, columns[0] - margin), columns[-1] + 1 + margin),
    )


def _grey(pixels: Pixels) -> Pixels:
    return np.asarray(Image.fromarray(pixels).convert("L"), dtype=np.float32)


def _spread(pixels: Pixels, size: int) -> Pixels:
    return np.asarray(ndimage.maximum_filter(pixels, size) - ndimage.minimum_filter(pixels, size))


def _is_noise(old: Pixels, new: Pixels) -> Pixels:
    """Where a nudge of up to a pixel makes a whole neighbourhood look the same again."""
    greys = [_grey(old), _grey(new)]
    contrast = np.minimum(_spread(greys[0], 7), _spread(greys[1], 7))
    allowed = _FAINT + _SMOOTHING * contrast
    ours, theirs = (ndimage.gaussian_filter(grey, _BLUR) for grey in greys)
    unexplained = np.ones(ours.shape, dtype=bool)
    for down in _NUDGES:
        lowered = _nudged(theirs, down, 0)
        for right in _NUDGES:
            wrong = np.abs(ours - _nudged(lowered, right, 1)) > allowed
            unexplained &= ndimage.maximum_filter(wrong, 7)
            if not unexplained.any():
                break
    # Smoothing gives letters coloured fringes, but leaves the hue of an area as it was.
    for channel in (0, 2):
        tint = (old[..., channel] - greys[0]) - (new[..., channel] - greys[1])
        unexplained |= np.abs(ndimage.gaussian_filter(tint, 3)) > _FAINT + 0.03 * contrast
    return ~unexplained


def _nudged(pixels: Pixels, by: float, axis: int) -> Pixels:
    places = np.clip(np.arange(pixels.shape[axis]) - int(np.sign(by)), 0, pixels.shape[axis] - 1)
    return np.asarray(pixels + abs(by) * (pixels.take(places, axis) - pixels))


def _moves(old: Pixels, new: Pixels, real: Pixels) -> tuple[list[str], Pixels]:
    """The shifts that carry old edges onto new ones, and the edges that none explains."""
    window = _bounds(real, _MARGIN)
    greys = [_grey(old), _grey(new)]
    near = ndimage.maximum_filter(real, 3)
    gone, come = ((_spread(grey, 3) > 2 * _FAINT) & near for grey in greys)
    shape = [2 * side for side in real[window].shape]
    moves: list[str] = []
    while len(moves) < _MOST_MOVES and gone.any() and come.any():
        ours, theirs = (
            fft.rfft2((ndimage.laplace(grey[window]) * edges[window]), shape)
            for grey, edges in zip(greys, (gone, come), strict=True)
        )
        peak = np.unravel_index(fft.irfft2(theirs * ours.conj(), shape).argmax(), shape)
        down, right = (int(p + s // 2) % s - s // 2 for p, s in zip(peak, shape, strict=True))
        arrived = come & _matches(new, old, down, right)
        if (down, right) == (0, 0) or arrived.sum() < max(30, come.sum() / 10):
            break
        come &= ~arrived
        gone &= ~_matches(old, new, -down, -right)
        moves.append(f"x {right:+} y {down:+}")
    return moves, gone | come


def _matches(image: Pixels, source: Pixels, down: int, right: int) -> Pixels:
    """Where the image is the source shifted. What crossed the border may be anything."""
    shifted = np.roll(source, (down, right), (0, 1))
    wrong = (np.maximum(image, shifted) - np.minimum(image, shifted)).max(axis=2) > _FAINT
    for axis, by in enumerate((down, right)):
        np.moveaxis(wrong, axis, 0)[slice(0, by) if by >= 0 else slice(by, None)] = False
    return np.asarray(~ndimage.maximum_filter(wrong, 3))


def _picture(new: Pixels, differing: Pixels, real: Pixels) -> bytes:
    shades = (_grey(new) // 16).astype(np.uint8)
    shades[differing], shades[real] = 16, 17
    faded = itertools.chain.from_iterable([195 + 4 * shade] * 3 for shade in range(16))
    image, file = Image.fromarray(shades), io.BytesIO()
    image.putpalette([*faded, 255, 190, 0, 230, 0, 0])
    image.save(file, "PNG")
    return file.getvalue()
