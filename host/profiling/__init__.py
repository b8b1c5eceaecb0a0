"""Whether a network fits a board, and how fast it learns there."""

from .measuring import LayerProfile, Profile, profile

__all__ = ["LayerProfile", "Profile", "profile"]
