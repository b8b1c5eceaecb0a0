"""The optional unit that runs the passes of ``rtl/passes.py``."""
