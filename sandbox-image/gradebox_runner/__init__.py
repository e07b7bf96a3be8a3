"""The code on the far side of the sandbox wall. Standard library only.

    worker (holds the expected values)
      |  control socket: "replace", "peek"; never job data
      v
    fork server (forkserver.py; sees only the Python library; has no capabilities)
      |  fork
      v
    child (child.py; seccomp, rlimits)  <-- job pipe ----- worker: the program and the calls
                                        --- result pipe -> worker: lines of plain data

A child is forked and confined first and gets its job afterwards, on a pipe that the fork server
never reads. So a child's memory has never held another job. It runs one check and exits.

`monitor.py` is the worker's end of the socket and the pipes: it starts the fork server and enforces
the CPU, sleep and thread limits from outside the child. `protocol.py` defines what the pipes carry.
In a container `relay.py` runs the monitor for a worker that stays outside.
"""
