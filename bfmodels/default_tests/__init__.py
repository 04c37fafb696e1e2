"""The default tests of JASP: one module or folder each, on the machinery in ``shared``."""
