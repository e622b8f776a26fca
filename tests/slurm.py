"""A real SLURM of two nodes on this machine, for as long as a `with` block lasts. Needs root.

It has a network namespace with nothing but loopback, since MPI listens on every interface, and a
mount namespace for /etc/slurm, since Snakemake drops SLURM_CONF inside a job.
"""

import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

NODES = ("n1", "n2")
CPUS = 4


def wait_for(condition, seconds=300):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Cluster:
    def __init__(self, holder):
        # Put this before a command to run it on the cluster's login node.
        self.prefix = ["nsenter", f"--target={holder}", "--net", "--mount", "--wd=."]

    def __call__(self, *command):
        return subprocess.check_output([*self.prefix, *map(str, command)], text=True)

    def jobs(self, states="all"):
        """{job id: (state, nodes, the rule and its wildcards)}."""
        rows = self("squeue", "--noheader", f"--states={states}", "--format=%A|%T|%N|%k")
        return {int(row[0]): tuple(row[1:]) for row in (r.split("|") for r in rows.splitlines())}

    def empty(self):
        """Cancel what is left in the queue."""
        self("scancel", "--partition=test")
        wait_for(lambda: not self("squeue", "--noheader"))


def _settings(folder):
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge",
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": f"{folder}/%n",
        "SlurmctldPidFile": f"{folder}/controller.pid",
        "SlurmdPidFile": f"{folder}/%n.pid",
        "MailProg": "/bin/true",
        # Without cgroups, memory is policed by sampling.
        "ProctrackType": "proctrack/linuxproc",
        "JobAcctGatherType": "jobacct_gather/linux",
        "JobAcctGatherFrequency": "task=1",
        "JobAcctGatherParams": "OverMemoryKill",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "MinJobAge": 7200,
        "KillWait": 3,
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    for port, node in enumerate(NODES, 6821):
        place = f"NodeHostname={host} NodeAddr=127.0.0.1 Port={port}"
        lines.append(f"NodeName={node} {place} CPUs={CPUS} RealMemory=8000")
    return "\n".join([*lines, "PartitionName=test Nodes=ALL Default=YES", ""])


@contextmanager
def cluster():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # munge insists
        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(*command):
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(process.terminate)
            return process

        (folder / "slurm.conf").write_text(_settings(folder))
        holder = start("unshare", "--net", "--mount", "sleep", "infinity").pid
        # Only once it sleeps are the namespaces its own.
        wait_for(lambda: Path(f"/proc/{holder}/comm").read_text() == "sleep\n", 10)
        slurm = Cluster(holder)
        slurm("mount", "--bind", folder, "/etc/slurm")
        # A killed MPICH leaves shared memory behind, and every new cluster reuses the job numbers.
        slurm("mount", "--types=tmpfs", "tmpfs", "/dev/shm")
        slurm("ip", "link", "set", "lo", "up")
        # The resolver ignores 127.0.0.1 when it asks whether IPv4 is configured.
        slurm("ip", "address", "add", "127.0.0.2/8", "dev", "lo")

        slurm("mungekey", f"--keyfile={folder}/key")
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        start(*slurm.prefix, "munged", "--foreground", f"--socket={folder}/munge", *files)
        wait_for((folder / "munge").exists, 10)
        start(*slurm.prefix, "slurmctld", "-D")
        for node in NODES:
            (folder / node).mkdir()
            start(*slurm.prefix, "slurmd", "-D", "-N", node)
        wait_for(lambda: slurm("sinfo", "--noheader", "--format=%D %T") == "2 idle\n", 60)
        stack.callback(slurm.empty)
        yield slurm
