"""The processes that examine one program at a time, for the embedded pool or for RQ."""
