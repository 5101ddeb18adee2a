"""The runner's processor and GPUs, and what a contained process needs in order to use one."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from glob import glob
from pathlib import Path

from runners.agent.errors import Fault

_NVIDIA_SHARED = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/dxg")  # the last is WSL's
_NO_NVIDIA_GPU = (6, 9)  # nvidia-smi's statuses for "no devices" and "no driver loaded"
_TOOL_FOLDERS = ("/usr/local/nvidia/bin", "/usr/lib/wsl/lib", "/opt/rocm/bin")
_KFD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_RENDER_NODE = "/dev/dri/renderD"
_INSTINCTS = {  # by PCI device ID; a second one is the virtual function's
    0x738C: "MI100",
    0x740F: "MI210",
    0x7408: "MI250X",
    0x740C: "MI250X/MI250",
    0x74A0: "MI300A",
    0x74A1: "MI300X",
    0x74B5: "MI300X",
    0x74A2: "MI308X",
    0x74A5: "MI325X",
    0x74B9: "MI325X",
    0x75A0: "MI350X",
    0x75A3: "MI355X",
}
_NO_MIG = (
    "MIG devices are not supported: a slice shares its GPU's clocks and power, and is not the GPU that a claim names;"
    " turn MIG off, give the runner a whole GPU, or set `gpus: []`"
)


@dataclass(frozen=True)
class Device:
    name: str
    arch: str
    id: str
    """The GPU's UUID, or `cpu`."""
    index: int = 0
    driver: str = ""
    mig: bool = False
    kfd_node: int | None = None
    """Of an AMD GPU, as the runtime numbers it. AMD's other tools find it by the fields below."""
    ordinal: int = 0
    """Its index for ROCR_VISIBLE_DEVICES."""
    pci_address: str = ""
    render_node: str = ""

    @property
    def is_gpu(self) -> bool:
        return self.arch != "cpu"


def processor() -> Device:
    name = platform.machine()
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.M):
            name = found[1]
    return Device(name, "cpu", "cpu")


def gpus(allowed: Collection[int] | None) -> list[Device]:
    """A GPU in MIG mode is passed over, and is a fault if there is no other."""
    found = [device for device in (*_nvidia(), *_amd()) if allowed is None or device.index in allowed]
    if found and all(device.mig for device in found):
        raise Fault(_NO_MIG)
    return [device for device in found if not device.mig]


def every(allowed: Collection[int] | None) -> list[Device]:
    return [*gpus(allowed), processor()]


def ask(tool: str, *args: str) -> subprocess.CompletedProcess[str] | None:
    if not (program := shutil.which(tool) or shutil.which(tool, path=os.pathsep.join(_TOOL_FOLDERS))):
        return None
    try:
        return subprocess.run([program, *args], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise Fault(f"{tool} hangs; check the GPU's driver") from None


def _nvidia() -> list[Device]:
    fields = "index,uuid,compute_cap,driver_version,name,mig.mode.current"
    done = ask("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader")
    if not done or (done.returncode in _NO_NVIDIA_GPU and not os.path.exists("/dev/nvidiactl")):
        return []
    rows = re.findall(r"^(\d+), (GPU-[\w-]+), (\d+)\.(\d+), (\S+), ([^,\n]+)(.*)$", done.stdout, re.M)
    if not rows and done.returncode != _NO_NVIDIA_GPU[0]:
        raise Fault(f"nvidia-smi failed ({(done.stdout + done.stderr).strip()[:200]}); fix or update the driver")
    found = [
        Device(name.strip(), f"sm_{major}{minor}", uuid, int(index), driver, mig="Enabled" in mig)
        for index, uuid, major, minor, driver, name, mig in rows
    ]
    # nvidia-smi ignores this variable, by which a person or Slurm sets GPUs aside.
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return found
    words = [word.strip() for word in visible.split(",")]
    uuids = tuple(word for word in words if word.startswith("GPU-"))
    sliced = any(word.startswith("MIG-") for word in words)
    return [gpu for gpu in found if str(gpu.index) in words or gpu.id.startswith(uuids) or (sliced and gpu.mig)]


def _amd() -> list[Device]:
    if not (done := ask("rocminfo")):
        return []
    if done.returncode and os.path.exists("/dev/kfd"):
        raise Fault(f"rocminfo failed ({done.stdout.strip()[-200:]}); add the account to the render and video groups")
    found: list[Device] = []
    unclaimed = dict(enumerate(_usable_kfd_nodes()))
    for agent in re.split(r"^Agent \d+", done.stdout, flags=re.M)[1:]:
        # An agent's own lines are indented by two spaces; those of its pools and ISAs by more.
        facts = dict(re.findall(r"^  (\w[\w ]*): +(.*?) *$", agent, re.M))
        if facts.get("Device Type") != "GPU":
            continue
        uuid = facts.get("Uuid", "").replace("GPU-XX", "")
        # Its `Node` is not the kernel's: the runtime renumbers them where a cgroup or a container hides a GPU.
        ordinal = next((at for at, node in unclaimed.items() if _is_node_of(node, facts.get("BDFID"), uuid)), None)
        number, index = int(facts["Node"]), len(found)
        gpu = Device(_amd_name(facts), facts["Name"], uuid, index, kfd_node=number, ordinal=index)
        gpu = gpu if ordinal is None else _placed(gpu, ordinal, unclaimed.pop(ordinal))
        found.append(replace(gpu, id=uuid or f"amd-{gpu.pci_address or number}"))
    return found


def _amd_name(facts: Mapping[str, str]) -> str:
    """The name comes from libdrm's list, and is `AMD Radeon Graphics` or empty for a chip that is newer than that."""
    name, chip = facts.get("Marketing Name", ""), re.match(r"\d+", facts.get("Chip ID", ""))
    model = _INSTINCTS.get(int(chip[0])) if chip and not re.search(r"\d", name) else None
    return f"AMD Instinct {model}" if model else name or facts["Name"]


def _usable_kfd_nodes() -> Iterator[dict[str, int]]:
    for folder in sorted(_KFD_NODES.glob("[0-9]*"), key=lambda folder: int(folder.name)):
        with suppress(OSError):
            lines = re.findall(r"^(\w+) (\d+)$", (folder / "properties").read_text(), re.M)
            node = {name: int(value) for name, value in lines}
            if os.access(f"{_RENDER_NODE}{node.get('drm_render_minor')}", os.R_OK | os.W_OK):
                yield node


def _is_node_of(node: Mapping[str, int], bdf: str | None, uuid: str) -> bool:
    """BDFID lacks the PCI domain, in which alone a virtual machine's GPUs may differ."""
    unique = node.get("unique_id")
    return str(node.get("location_id")) == bdf and (not uuid or not unique or uuid == f"GPU-{unique:016x}")


def _placed(gpu: Device, ordinal: int, node: Mapping[str, int]) -> Device:
    bdf = node["location_id"]
    address = f"{node.get('domain', 0):04x}:{bdf >> 8:02x}:{bdf >> 3 & 31:02x}.{bdf & 7}"
    return replace(gpu, ordinal=ordinal, pci_address=address, render_node=f"{_RENDER_NODE}{node['drm_render_minor']}")


def alone(device: Device) -> Device:
    """As it is numbered where no other GPU can be opened."""
    return replace(device, ordinal=0)


def nodes(device: Device) -> list[str]:
    """The device files of this GPU and of no other."""
    if not device.is_gpu:
        return []
    if device.kfd_node is not None:
        if not device.render_node and _KFD_NODES.exists():
            raise Fault(f"no render node in {_KFD_NODES} belongs to {device.name}; check the account's groups")
        return ["/dev/kfd", device.render_node or "/dev/dxg"]
    if not os.path.exists("/dev/nvidia-uvm"):
        # CUDA makes this file at first use, with a setuid helper that cannot work in a sandbox.
        ask("nvidia-modprobe", "-u", "-c=0")
    files = glob("/dev/nvidia[0-9]*")
    if len(files) != 1:
        # A GPU's file bears its minor number, which is not its index.
        done = ask("nvidia-smi", "-q", "-i", device.id)
        files = [f"/dev/nvidia{minor}" for minor in re.findall(r"Minor Number\s*: (\d+)", done.stdout if done else "")]
    return [*files, *_NVIDIA_SHARED]


def selection(device: Device) -> dict[str, str]:
    """The variables that make this device the only one, as device 0."""
    if not device.is_gpu:
        return {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
    if device.kfd_node is None:
        return {"CUDA_VISIBLE_DEVICES": device.id}
    return {"ROCR_VISIBLE_DEVICES": device.id if device.id.startswith("GPU-") else str(device.ordinal)}
