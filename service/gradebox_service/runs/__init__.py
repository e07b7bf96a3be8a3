"""Run history: recording, reading, the onset alert, regrading, export and the report."""
