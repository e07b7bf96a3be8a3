"""The code that shares a process with a problem's own code. It sees expected values, and never a response."""
