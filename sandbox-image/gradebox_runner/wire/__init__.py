"""What crosses the sandbox's wall: jobs going in, and tagged lines of plain data coming out."""
