"""Explore a tree ensemble, read it as rules, and get advice that is proved and comes true."""

import lazy_loader

__version__ = "0.2.0"

# Names are imported on first use, so that a command pays only for what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
