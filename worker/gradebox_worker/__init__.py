"""From a response to its grade: answer, checks, labels."""
