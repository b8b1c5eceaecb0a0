"""The passes of the convolution unit. ``g`` is a ``Geometry``, and ``p`` a ``Pass``."""
