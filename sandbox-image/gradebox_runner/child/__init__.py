"""The code that shares a process with a response. Nothing here is trusted once the program has started."""
