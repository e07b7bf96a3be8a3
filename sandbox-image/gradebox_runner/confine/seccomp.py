"""The system calls that a child may make. Any other fails with EPERM.

What the list leaves out, and why:
- socket, connect, bind, sendmsg: the network, and services on Unix sockets.
- fork, vfork, execve: a new process would escape the CPU clock.
- ptrace, process_vm_*, pidfd_*, setpriority, sched_set*: they reach other processes.
- unlink, rename, mkdir, chmod, truncate, utime, xattr: writes, some of which Landlock does not cover.
- shm*, sem*, msg*, mq_*, keyctl, flock: they outlive a process or are seen by another.
- memfd_create: memory outside the address-space limit.
- prctl: it could undo the parent-death signal. timer_create: it could fake a SIGKILL from outside.
- io_uring, bpf, perf_event_open, userfaultfd, mount, unshare: ways around this filter or into the kernel.
"""

import errno
import fcntl
import os
import resource
import signal
import struct
from array import array
from typing import NamedTuple

from gradebox_runner.confine.kernel import bound_prctl
from gradebox_runner.confine.syscalls import this_architecture

ALLOW = 0x7FFF0000
KILL = 0x80000000
_ERRNO = 0x00050000
DENY = _ERRNO | errno.EPERM
UNKNOWN = _ERRNO | errno.ENOSYS

_ALL_BITS = 0xFFFFFFFF
_OWN_PID = 0x7A5A5A5A  # stands for the child's pid until `install`


class Arg(NamedTuple):
    """Holds when the argument's low word (or high word), under `mask`, equals `value`."""

    position: int
    value: int
    mask: int = _ALL_BITS
    high: bool = False


# The first case whose conditions all hold decides. If none does, the call is denied.
Case = tuple[tuple[Arg, ...], int]
Policy = dict[str, list[Case]]


def _when(position: int, *allowed: int, mask: int = _ALL_BITS) -> list[Case]:
    return [((Arg(position, value, mask),), ALLOW) for value in allowed]


def _open(flags: int) -> list[Case]:
    # Opening to write is left to Landlock or the read-only mounts, so that /dev/null works. Early Landlock
    # misses O_TRUNC on a read, and no version checks O_PATH or access mode 3.
    return [
        *_when(flags, os.O_RDONLY, mask=os.O_ACCMODE | os.O_PATH | os.O_TRUNC),
        *_when(flags, os.O_WRONLY, os.O_RDWR, mask=os.O_ACCMODE | os.O_PATH),
    ]


def _signal_self(number: int) -> list[Case]:
    # A program that kills or stops itself dies of SIGSYS instead. So a SIGKILL or a stop always comes from
    # outside and means "retry", and SIGTERM, which a child ignores for the sake of draining, still ends it.
    own = Arg(0, _OWN_PID)
    stops = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
    fatal = [((own, Arg(number, fatal)), KILL) for fatal in (signal.SIGKILL, signal.SIGTERM, *stops)]
    return [*fatal, ((own,), ALLOW)]


_FREE = """
    read write readv writev pread64 lseek close dup dup2 dup3 pipe pipe2 getdents64 getcwd
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat
    brk munmap mremap mprotect madvise
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    alarm setitimer getitimer pause nanosleep restart_syscall sched_yield
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom getsockname getsockopt shutdown
    getpid gettid getppid getuid geteuid getgid getegid getrusage times uname sysinfo
    getrandom gettimeofday time set_robust_list set_tid_address rseq exit exit_group
"""
_THREAD = 0x10900  # CLONE_VM | CLONE_SIGHAND | CLONE_THREAD
_THREAD_OPTIONS = 0x17C0600  # the other flags that glibc and musl pass for a thread
_FUTEX_OPERATIONS = (0, 1, 3, 4, 5, 9, 10)  # wait, wake, requeue; the others take a foreign thread's id
_TCGETS, _FIONBIO, _FIONCLEX, _FIOCLEX = 0x5401, 0x5421, 0x5450, 0x5451
_AF_UNIX = _SOCK_STREAM = _MAP_SHARED = 1
# Negative clock ids name a process. Allowed: the system's clocks, a thread of this process, this process.
_OWN_CLOCKS = [*_when(0, 0, mask=1 << 31), *_when(0, 4, mask=4), *_when(0, -6 & _ALL_BITS)]

POLICY: Policy = {
    **{name: [((), ALLOW)] for name in _FREE.split()},
    "futex": _when(1, *_FUTEX_OPERATIONS, mask=0x7F),
    # A shared mapping keeps its pages when it is unmapped in part, and so escapes the memory limit.
    "mmap": _when(3, 0, mask=_MAP_SHARED),
    "open": _open(flags=1),
    "openat": _open(flags=2),
    "clone": _when(0, _THREAD, mask=_ALL_BITS & ~_THREAD_OPTIONS),
    "clone3": [((), UNKNOWN)],  # a filter cannot see its flags; on ENOSYS libc falls back to clone
    "kill": _signal_self(number=1),
    "tgkill": _signal_self(number=2),
    # Not F_SETOWN, which sends signals, and no locks.
    "fcntl": _when(
        1, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL
    ),
    "ioctl": _when(1, _TCGETS, _FIONBIO, _FIONCLEX, _FIOCLEX),
    # asyncio needs a pair. A datagram pair could send to any address; a stream pair reaches only itself.
    "socketpair": [((Arg(0, _AF_UNIX), Arg(1, _SOCK_STREAM, mask=0xF)), ALLOW)],
    # Hard limits cannot be raised without a capability. A CPU limit would be another way to a SIGKILL.
    "prlimit64": [
        ((Arg(0, 0), Arg(2, 0), Arg(2, 0, high=True)), ALLOW),
        ((Arg(1, resource.RLIMIT_CPU),), DENY),
        *_when(0, 0),
    ],
    "sched_getaffinity": [*_when(0, 0), ((), UNKNOWN)],  # pthread_getattr_np puts up only with ENOSYS
    "clock_gettime": _OWN_CLOCKS,
    "clock_getres": _OWN_CLOCKS,
    "clock_nanosleep": _OWN_CLOCKS,
}

_LOAD, _AND, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_INSTRUCTION = struct.Struct("HBBI")
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_PR_SET_SECCOMP, _MODE_FILTER = 22, 2
Instruction = tuple[int, int, int, int]
Range = tuple[int, list[Instruction]]  # the first call number, and the code that decides


class Filter:
    """A policy assembled to classic BPF once, and installed in each child."""

    def __init__(self, policy: Policy = POLICY, default: int = DENY) -> None:
        architecture = this_architecture()
        program: list[Instruction] = [
            (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
            (_JUMP_IF_EQUAL, 1, 0, architecture.audit_id),  # another ABI numbers its calls differently
            (_RETURN, 0, 0, KILL),
            (_LOAD, 0, 0, _NUMBER_OFFSET),
        ]
        known = architecture.numbers
        bodies = {known[name]: _assemble(cases) for name, cases in policy.items() if name in known}
        program += _search(_ranges(bodies, [(_RETURN, 0, 0, default)]))
        self._code = array("I", b"".join(_INSTRUCTION.pack(*instruction) for instruction in program))
        self._pid_places = [
            2 * at + 1 for at, instruction in enumerate(program) if instruction[3] == _OWN_PID
        ]
        self._header = array("B", struct.pack("HP", len(program), self._code.buffer_info()[0]))
        self._attach = bound_prctl(_PR_SET_SECCOMP, _MODE_FILTER, self._header.buffer_info()[0])

    def install(self) -> None:
        for place in self._pid_places:
            self._code[place] = os.getpid()
        self._attach()

    def try_install(self) -> None:
        """Raises if a child could not install the filter. This process stays unfiltered."""
        if (pid := os.fork()) == 0:
            try:
                self.install()
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(pid, 0)[1] != 0:
            raise OSError("the kernel refuses a seccomp filter, which Docker sandboxes need as well")


def _ranges(bodies: dict[int, list[Instruction]], default: list[Instruction]) -> list[Range]:
    """Runs of call numbers that are decided alike. The last run has no end."""
    ranges: list[Range] = []
    for number in range(max(bodies) + 2):
        body = bodies.get(number, default)
        if not ranges or ranges[-1][1] != body:
            ranges.append((number, body))
    return ranges


def _search(ranges: list[Range]) -> list[Instruction]:
    """A binary search. The kernel runs a new filter once for every call number, so depth costs each fork."""
    if len(ranges) == 1:
        return ranges[0][1]
    middle = len(ranges) // 2
    below = _search(ranges[:middle])
    return [(_JUMP_IF_AT_LEAST, len(below), 0, ranges[middle][0]), *below, *_search(ranges[middle:])]


def _assemble(cases: list[Case]) -> list[Instruction]:
    body: list[Instruction] = []
    for conditions, action in cases:
        case: list[Instruction] = [(_RETURN, 0, 0, action)]
        for condition in reversed(conditions):
            offset = _ARGUMENTS_OFFSET + 8 * condition.position + 4 * condition.high
            masking = [] if condition.mask == _ALL_BITS else [(_AND, 0, 0, condition.mask)]
            case = [(_LOAD, 0, 0, offset), *masking, (_JUMP_IF_EQUAL, 0, len(case), condition.value), *case]
        body += case
        if not conditions:
            return body
    return [*body, (_RETURN, 0, 0, DENY)]
