"""Handles a request apart from HTTP: limits, problems, monitors and background batches."""
