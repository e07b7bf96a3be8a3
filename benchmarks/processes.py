"""What each process of a deployment holds in memory, and spends on a rollout."""

from collections import defaultdict
from contextlib import suppress

import psutil

from gradebox import Item
from harness import STEP, Deployment, Figures, cpu_seconds, unseen

_ROLES = ("slot", "fork server", "relay", "waiting child")


def memory(deployments: list[Deployment]) -> None:
    figures = Figures()
    for deployment in deployments:
        sizes: dict[str, list[int]] = {role: [] for role in _ROLES}
        shares = 0
        for process in _of_slots(deployment):
            with suppress(psutil.AccessDenied):
                shares += process.memory_full_info().pss
            sizes[_role(process)].append(process.memory_info().rss)
        scale = len(sizes["fork server"]) << 20
        for role, each in sizes.items():
            figures.add(f"{deployment.name}: resident, {role}", "MB", sum(each) / scale)
        core = sum(sizes["slot"] + sizes["fork server"] + sizes["relay"])
        figures.add(f"{deployment.name}: resident, slot with fork server and relay", "MB", core / scale)
        figures.add(f"{deployment.name}: all of them, shared pages split (PSS)", "MB", shares / scale)
    figures.show()


def cpu(deployments: list[Deployment], items: list[Item], repeats: int) -> None:
    figures = Figures()
    for deployment in deployments:
        deployment.client.grade(items)  # a slot's first use of a problem costs more
        for _ in range(repeats):
            steps = [unseen(items[at : at + STEP]) for at in range(0, len(items), STEP)]
            before = _spent(deployment)
            for step in steps:
                deployment.client.grade(step)
            for role, seconds in _spent(deployment).items():
                each = (seconds - before[role]) / len(items)
                figures.add(f"{deployment.name}: CPU a rollout, {role}", "ms", 1000 * each)
    figures.show()


def _spent(deployment: Deployment) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)
    for name, pid in deployment.pids.items():
        spent[name] = cpu_seconds(pid)
    for process in _of_slots(deployment):
        with suppress(psutil.NoSuchProcess):  # a child that has just been replaced
            if (role := _role(process)) == "fork server":
                times = process.cpu_times()
                spent["children"] += times.children_user + times.children_system
            if role != "waiting child":
                spent[role] += cpu_seconds(process.pid)
    machine = psutil.cpu_times()
    busy = machine.user + machine.nice + machine.system + machine.irq + machine.softirq
    return spent | {"the rest of the machine": busy - sum(spent.values())}


def _of_slots(deployment: Deployment) -> list[psutil.Process]:
    """A container's processes are not the worker's descendants, so Docker names them."""
    parent = psutil.Process(deployment.pids.get("worker", deployment.pids["API"]))
    roots = [*parent.children(), *map(psutil.Process, deployment.container_pids())]
    return [each for root in roots for each in (root, *root.children(recursive=True))]


def _role(process: psutil.Process) -> str:
    command = " ".join(process.cmdline())
    if "forkserver" in command:
        return "fork server" if process.children() else "waiting child"
    return "relay" if "relay" in command else "slot"
