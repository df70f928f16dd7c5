"""Panel viewers. Each depends on an `ExplorerState` alone."""
