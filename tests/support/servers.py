"""Real sshd, Slurm and PostgreSQL, started for a test on loopback or in a network namespace of their own."""

import getpass
import itertools
import os
import random
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from tests.support.processes import wait_until
from tests.support.tools import require, unavailable

SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


# Below those that the kernel hands out, and apart for each worker, so that none is taken before its server starts.
_FIRST_PORT = 20_000 + 500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 24)
_ports = itertools.cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + 500), 500))


def free_port():
    for port in itertools.islice(_ports, 500):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _program(name, path=SYSTEM_PATH):
    return shutil.which(name, path=path) or unavailable(f"needs {name}")


def _succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def daemon(command, log, stop=15, **options):
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as child:
        try:
            yield child
        finally:
            child.send_signal(stop)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@contextmanager
def sshd(folder, path=os.defpath):
    """Yields the runner settings that reach it. `path` is the PATH of its sessions."""
    require("ssh", "ssh-keygen")
    program, port = _program("sshd"), free_port()
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "known hosts").write_text(f"[127.0.0.1]:{port} {make_key(folder / 'host')}")
    make_key(folder / "client")
    (folder / ".bashrc").write_text("printf 'Welcome to the box'\n")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\n"
        f"PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"KexAlgorithms curve25519-sha256\nSetEnv HOME={folder} PATH={path}\n"
    )
    with daemon([program, "-D", "-e", "-f", folder / "config"], folder / "log"):
        wait_until(lambda: _listens(port))
        yield {
            "host": f"{getpass.getuser()}@127.0.0.1",
            "port": port,
            "identity_file": str(folder / "client"),
            "known_hosts": str(folder / "known hosts"),
            "python": sys.executable,
        }


_SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:1
PartitionName=main Nodes=localhost Default=YES State=UP
"""


@dataclass(frozen=True)
class Cluster:
    bin: Path
    """Holds Slurm's commands, made to reach into the cluster's namespace."""

    def call(self, command, *args):
        return subprocess.run([self.bin / command, *args], capture_output=True, text=True).stdout.strip()

    def jobs(self):
        return self.call("squeue", "--noheader", "--format=%i").split()


@contextmanager
def slurm():
    """One node with one GPU, as far as Slurm can tell."""
    require("sbatch", "unshare", "nsenter")
    munged, slurmctld, slurmd, ip = map(_program, ("munged", "slurmctld", "slurmd", "ip"))
    if os.geteuid() or not _succeeds("unshare", "--net", "--uts", "true"):
        unavailable("needs root, to start Slurm in a network namespace")
    with ExitStack() as stack:
        # A socket's path must be short, which pytest's folders are not.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", ignore_cleanup_errors=True)))
        (folder / "slurm.conf").write_text(_SLURM_CONF.format(folder=folder))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu0\n")
        os.mknod(folder / "gpu0", 0o20666, os.makedev(1, 3))
        (folder / "munge.key").write_bytes(os.urandom(64))
        log = folder / "log"
        # Without a second address, getaddrinfo takes the namespace to have no IPv4.
        prepare = f"hostname localhost && {ip} link set lo up && {ip} address add 127.0.0.2/8 dev lo"
        files = " ".join(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        munge = f"{prepare} && exec {munged} --foreground --force --socket={folder}/munge.socket {files}"
        holder = stack.enter_context(daemon(["unshare", "--net", "--uts", "sh", "-c", munge], log))
        wait_until((folder / "munge.socket").exists)
        inside = ["nsenter", f"--target={holder.pid}", "--net", "--uts", "env", f"SLURM_CONF={folder}/slurm.conf"]
        for name in ("sbatch", "squeue", "scancel", "scontrol", "sinfo"):
            script(folder / "bin" / name, f'exec {shlex.join([*inside, _program(name)])} "$@"')
        cluster = Cluster(folder / "bin")
        for program in (slurmctld, slurmd):
            stack.enter_context(daemon([*inside, program, "-D"], log, stop=9))
        wait_until(lambda: cluster.call("sinfo", "--noheader", "--format=%T") == "idle", log.read_text)
        try:
            yield cluster
        finally:
            cluster.call("scancel", "--partition=main")
            wait_until(lambda: not cluster.jobs())


@contextmanager
def postgres():
    """Yields the URL of an empty database."""
    path = os.pathsep.join([SYSTEM_PATH, *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)])
    initdb, server, ready = (_program(name, path) for name in ("initdb", "postgres", "pg_isready"))
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder, account = Path(name), {"cwd": name}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            account["user"] = "nobody"
        data = ["-D", folder / "data"]
        subprocess.run([initdb, *data, "-U", "test", "-A", "trust", "-N"], check=True, capture_output=True, **account)
        options = ["-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with daemon([server, *data, *options], folder / "log", stop=3, **account):
            wait_until(lambda: _succeeds(ready, "-h", "127.0.0.1", "-p", str(port)), (folder / "log").read_text)
            yield f"postgresql://test@127.0.0.1:{port}/postgres"
