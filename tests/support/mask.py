"""`python mask.py FEATURES COMMAND...` runs a command as if the kernel lacked the listed features."""

import errno
import os
import sys

from gradebox_runner.confine import kernel, seccomp

MASKS = {
    "landlock": {"landlock_create_ruleset": [((), seccomp.UNKNOWN)]},
    "namespaces": {"unshare": [((), seccomp.DENY)]},
    "mounts": {"mount": [((), seccomp.DENY)]},  # Ubuntu 24.04 grants a user namespace, but no mount in it
    "pivot_root": {"pivot_root": [((), seccomp.DENY - errno.EPERM + errno.EINVAL)]},  # as on an initramfs
    "seccomp": {"prctl": [((seccomp.Arg(0, 22),), seccomp.DENY), ((), seccomp.ALLOW)]},
}

if __name__ == "__main__":
    kernel.prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
    policy = {call: cases for feature in sys.argv[1].split(",") for call, cases in MASKS[feature].items()}
    seccomp.Filter(policy, default=seccomp.ALLOW).install()
    os.execv(sys.argv[2], sys.argv[2:])
