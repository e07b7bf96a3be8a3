"""The kernel features that confine a child.

seccomp stops everything but computing and opening files. Which files open is decided by Landlock,
by a mount namespace that holds only the library, or by both. Either one alone is enough.
"""
