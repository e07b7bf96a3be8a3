"""Recorded runs: writing them, reading them, the onset alert and export."""
