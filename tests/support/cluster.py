"""A real SLURM of one node with four made-up GPUs, in namespaces of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PACKAGES = "slurmctld slurmd slurm-client munge iproute2"
PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
SETTINGS = {
    "ClusterName": "tests",
    "SlurmctldHost": "localhost(127.0.0.1)",
    "SlurmUser": "root",
    "AuthInfo": "socket={home}/munge",
    "StateSaveLocation": "{home}/controller",
    "SlurmdSpoolDir": "{home}/node",
    "SlurmctldPidFile": "{home}/controller.pid",
    "SlurmdPidFile": "{home}/node.pid",
    "ProctrackType": "proctrack/linuxproc",  # these two need no cgroups
    "TaskPlugin": "task/none",
    "MailProg": "/bin/true",
    "SelectType": "select/cons_tres",
    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
    "SlurmdParameters": "config_overrides",  # whatever cores and memory this machine has
    "GresTypes": "gpu",
    "NodeName": "localhost CPUs=16 RealMemory=32000 Gres=gpu:standin:4",
    "PartitionName": "cards Nodes=localhost MaxTime=60 State=UP",
}
# Name lookup wants an address beside 127.0.0.1. A job's inner srun reads only /etc/slurm.
ISOLATE = (
    "hostname localhost && ip link set lo up && ip address add 127.0.1.1/8 dev lo && "
    'mount --bind "$0" /etc/slurm && echo isolated && exec cat'
)


class Cluster:
    def __init__(self, pid):
        self.prefix = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "--wd=."]

    def ask(self, *command):
        return subprocess.run([*self.prefix, *command], capture_output=True, text=True).stdout

    def jobs(self, *fields):
        """All that there have been, in order."""
        form = ",".join(f"{field}:200|" for field in fields)
        lines = self.ask("squeue", "-h", "--states=all", "--sort=i", f"--Format={form}")
        return [tuple(map(str.strip, line.split("|")[:-1])) for line in lines.splitlines()]

    def cancel_all(self):
        self.ask("scancel", "--user=root")


@contextmanager
def running():
    """Skips the test where SLURM cannot start."""
    if absent := [name for name in PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"needs {absent[0]}: apt-get install {PACKAGES}")
    if os.geteuid():
        pytest.skip("needs root, to start SLURM")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _configure(home)
        log = stack.enter_context((home / "log").open("w"))

        def start(*command, **pipes):
            process = subprocess.Popen(command, stderr=log, **{"stdout": log} | pipes)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        holder = start("unshare", "--net", "--mount", "--uts", "sh", "-c", ISOLATE, home, **pipes)
        if not holder.stdout.readline():
            pytest.skip(f"SLURM needs namespaces: {(home / 'log').read_text().strip()}")
        cluster = Cluster(holder.pid)
        places = (f"--{name}={home}/munge.{name}" for name in ("key-file", "pid-file", "seed-file"))
        start(
            *cluster.prefix, "munged", "--foreground", "--force", f"--socket={home}/munge", *places
        )
        is_up = _soon((home / "munge").exists)
        start(*cluster.prefix, "slurmctld", "-D")
        start(*cluster.prefix, "slurmd", "-D")
        if not (is_up and _soon(lambda: cluster.ask("sinfo", "-h", "--format=%t") == "idle\n")):
            pytest.skip(f"SLURM did not start: {(home / 'log').read_text()[-600:]}")
        try:
            yield cluster
        finally:
            cluster.cancel_all()
            _soon(lambda: not cluster.ask("squeue", "-h"))


def _configure(home):
    home.chmod(0o755)
    lines = (f"{key}={value.format(home=home)}\n" for key, value in SETTINGS.items())
    (home / "slurm.conf").write_text("".join(lines))
    (home / "gres.conf").write_text(f"Name=gpu Type=standin File={home}/card[0-3]\n")
    for number, device in enumerate(("/dev/null", "/dev/zero", "/dev/full", "/dev/random")):
        (home / f"card{number}").symlink_to(device)
    for folder in ("controller", "node"):
        (home / folder).mkdir()
    (home / "munge.key-file").write_bytes(os.urandom(64))
    (home / "munge.key-file").chmod(0o600)


def _soon(condition):
    deadline_s = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.1)
    return condition()
