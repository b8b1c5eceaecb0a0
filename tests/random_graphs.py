"""Seeded random bodies: small graphs with every kind of layer, joined in every way."""

from dataclasses import replace
from math import prod

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.pooling import Addition, AveragePooling, MaxPooling
from unfading.rtl import formats

USUAL_POINTS = {"point": formats.ACTIVATION_POINT, "delta_point": formats.DELTA_POINT}


def random_body(random, *, layers=6, side=8, channels=20, inputs=200, features=60):
    """At most so many layers, and one more if that brings the outputs down to `features`.

    No side of the image is over `side`, unless it is a series. The sample has at most `inputs`.
    """
    while True:
        height, width = random.randint(1, side + 1, 2).tolist()
        shape = (1, width + height) if random.rand() < 0.2 else (height, width)
        image = (*shape, _pick(random, [1, 2, 3, random.randint(1, channels + 1)]))
        if prod(image) <= inputs:
            break
    body, wanted = _Body(random, image, channels), random.randint(1, layers + 1)
    while len(body.layers) < wanted:
        room = wanted - len(body.layers)
        if room >= 3 and random.rand() < 0.25:
            body.fork()
        else:
            body.extend(same=random.rand() < 0.5)
    if body.layers[-1].outputs > features or random.rand() < 0.15:
        body.shrink(features)
    return tuple(body.layers)


def _pick(random, options):
    return options[random.randint(len(options))]


class _Body:
    def __init__(self, random, image, channels):
        self.random, self.channels, self.layers = random, channels, []
        #: Of the sample, and then of each layer.
        self.shapes, self.points = [image], [USUAL_POINTS]

    def extend(self, *, same):
        """One layer, which may add any earlier output that has the shape of its own."""
        layer = self._layer(self.shapes[-1], same)
        alike = [n for n, shape in enumerate(self.shapes) if shape == layer.output_shape]
        if alike and not isinstance(layer, MaxPooling) and self.random.rand() < 0.7:
            node = _pick(self.random, alike)
            layer = replace(layer, added=node - len(self.shapes), **self.points[node])
        self._append(layer)

    def fork(self):
        """Two branches from one node, as in a ResNet's block with a projection."""
        image = self.shapes[-1]
        self._append(first := self._layer(image, same=False))
        twin = {"rectified": self.random.rand() < 0.5, "source": -2}
        self._append(replace(first, **twin))
        while isinstance(joining := self._layer(first.output_shape, same=True), MaxPooling):
            pass
        source, added = _pick(self.random, [(-1, -2), (-2, -1)])
        self._append(replace(joining, source=source, added=added, **self.points[added]))

    def shrink(self, features):
        image = self.shapes[-1]
        whole = {"image": image, "kernel": image[:2], **self._points()}
        kinds = [Convolution(filters=min(image[2], features), **whole)]
        kinds += [MaxPooling(**whole), AveragePooling(**whole)] * 2 * (image[2] <= features)
        self._append(_pick(self.random, kinds))

    def _append(self, layer):
        self.layers.append(layer)
        self.shapes.append(layer.output_shape)
        self.points.append({"point": layer.point, "delta_point": layer.delta_point})

    def _layer(self, image, same):
        random = self.random
        kind = _pick(random, ["plain"] * 4 + ["depthwise", "max", "max", "mean", "addition"])
        fields = {"image": image, "rectified": bool(random.rand() < 0.5), **self._points()}
        if kind == "addition":
            return Addition(**fields)
        pools = kind in ("max", "mean")
        down, across = (self._axis(size, same, pools) for size in image[:2])
        kernel, stride, before, after = zip(down, across, strict=True)
        fields |= {"kernel": kernel, "stride": stride, "padding": before + after}
        if pools:
            return (MaxPooling if kind == "max" else AveragePooling)(**fields)
        keeps = same or kind == "depthwise"
        return Convolution(
            filters=image[2] if keeps else random.randint(1, self.channels + 1),
            depthwise=kind == "depthwise",
            weight_point=random.randint(11, 15),
            gradient_point=random.randint(9, 12),
            **fields,
        )

    def _axis(self, size, same, pools):
        """The taps, the stride and the two paddings. Only a convolution sees padding alone."""
        random = self.random
        while True:
            taps = _pick(random, [1, 1, 2, 2, 3, 3, 3, 4, 5, 7])
            before, after = random.randint(taps + (not pools), size=2).tolist()
            if same and before < taps:
                return taps, 1, before, taps - 1 - before
            stride = _pick(random, [1, 1, 2, 2, 3])
            if not same and 0 <= size + before + after - taps < stride * (size + 1):
                return taps, stride, before, after

    def _points(self):
        if self.random.rand() < 0.5:
            return USUAL_POINTS
        return {"point": self.random.randint(7, 11), "delta_point": self.random.randint(11, 15)}
