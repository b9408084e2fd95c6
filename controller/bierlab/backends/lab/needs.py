"""What a lab needs from the machine, and the remedy for each thing that it lacks."""

import os
import shutil
import subprocess
import sys
from functools import cache

from bierlab.errors import RunFailed

BMV2 = "simple_switch_grpc"
_SIGNALLED = 128
"""A shell adds the signal's number to this, for a command that was killed."""
_PACKAGES = {
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ip": "iproute2",
    "tc": "iproute2",
    "unshare": "util-linux",
    "mount": "mount",
}
_SHAPE_A_LINK = """
mount -t sysfs sysfs /sys
ip link add name a type veth peer name b
tc qdisc add dev a root tbf rate 1mbit burst 9600 limit 9600
tc qdisc add dev a ingress
tc filter add dev a ingress bpf bytecode '1,6 0 0 0' action mirred egress mirror dev b
"""


def search_path() -> str:
    """PATH with the folders of `tc` and `ifconfig`, which Debian leaves off an ordinary user's."""
    return os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])


def unshare_command() -> list[str]:
    """Runs the command that follows as root of new namespaces, which end when it does."""
    user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    return ["unshare", *user, "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]


def tells_of_a_kill(complaint: str) -> bool:
    """Whether this is all that a failed `unshare_command` says when it or its child is killed."""
    # It passes its child's fatal signal on to itself, which some versions cannot do for SIGKILL.
    return not complaint or complaint.startswith("unshare: sigprocmask")


def missing(backend: str) -> str | None:
    """Why `backend` cannot run on this machine, with the remedy, or None if it can."""
    return (
        (missing_bmv2() if backend == "bmv2" else None)
        or missing_tools()
        or missing_kernel_support()
    )


def missing_bmv2() -> str | None:
    if shutil.which(BMV2):
        return None
    return f"{BMV2} is not on PATH; docs/install.md says how to get BMv2"


def missing_tools() -> str | None:
    if sys.platform != "linux":
        return "Mininet needs Linux; use --backend sim, or the Vagrant machine"
    absent = [tool for tool in _PACKAGES if not shutil.which(tool, path=search_path())]
    if not absent:
        return None
    packages = " ".join(sorted({_PACKAGES[tool] for tool in absent}))
    return (
        f"cannot find {', '.join(absent)}; "
        f"run `sudo apt-get install --no-install-recommends {packages}`"
    )


@cache
def missing_kernel_support() -> str | None:
    complaint = _try_in_namespaces(_SHAPE_A_LINK)
    if complaint is None:
        return None
    if _try_in_namespaces("mount -t sysfs sysfs /sys && ip link set lo up") is None:
        return (
            f"the kernel cannot make shaped links ({complaint}); "
            "it needs the modules veth, sch_tbf, sch_ingress, cls_bpf and act_mirred"
        )
    if os.geteuid() == 0:
        return f"cannot make namespaces ({complaint}); a container needs --privileged"
    return f"this user may not make namespaces ({complaint}); run bierlab with sudo"


def missing_delay() -> str | None:
    if _try_in_namespaces("tc qdisc add dev lo root netem delay 1ms") is None:
        return None
    return (
        "this kernel cannot delay a link, as it lacks the sch_netem module; "
        "leave the delay out or use --backend sim"
    )


def _try_in_namespaces(script: str) -> str | None:
    """The first line of the complaint, if a fixed `script` fails in throw-away namespaces."""
    attempt = subprocess.run(
        [*unshare_command(), "sh", "-ec", script],
        env={**os.environ, "PATH": search_path()},
        capture_output=True,
        text=True,
        check=False,
    )
    if attempt.returncode and (attempt.returncode > _SIGNALLED or tells_of_a_kill(attempt.stderr)):
        raise RunFailed("the check for network namespaces was killed; try again")
    return attempt.stderr.partition("\n")[0] if attempt.returncode else None
