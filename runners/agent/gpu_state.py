"""What the GPU was doing while it was timed on, from the vendor's own tool."""

import json
import time
from dataclasses import dataclass
from typing import Any

from runners.agent import devices
from runners.agent.devices import Device
from runners.agent.result import Failure

# A power cap (0x4) is how a GPU runs a heavy kernel, and is the same for both sides.
_NVIDIA_SLOWDOWNS = {0x8: "hardware slowdown", 0x20: "thermal limit", 0x40: "overheating", 0x80: "power brake"}
_NVIDIA_FIELDS = "clocks.sm,clocks.mem,temperature.gpu,utilization.gpu,clocks_throttle_reasons.active"
_QUIET_PATIENCE = 3  # seconds; the load that a driver reports is up to a second old
_IDLE_PERCENT = 2
_READ_EVERY = 0.25  # seconds; a reading can take longer than a round


@dataclass(frozen=True)
class GpuState:
    """A figure that the GPU does not give is None."""

    core_mhz: int | None
    memory_mhz: int | None
    celsius: int | None
    busy_percent: int | None
    slowdowns: tuple[str, ...] = ()


class Monitor:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._readings: list[GpuState] = []
        self._next_reading = 0.0
        self._others = _other_processes(device)

    def sample(self) -> None:
        if time.monotonic() >= self._next_reading and (reading := _read(self._device)):
            self._next_reading = time.monotonic() + _READ_EVERY
            self._readings.append(reading)
            if reading.slowdowns:
                reasons = ", ".join(reading.slowdowns)
                raise Failure("disturbed", None, f"the GPU was throttled ({reasons}); check its cooling and power")

    def demand_quiet(self) -> None:
        """Our own processes are idle, so any load that lasts is a neighbour's."""
        deadline = time.monotonic() + _QUIET_PATIENCE
        while (reading := _read(self._device)) and (reading.busy_percent or 0) > _IDLE_PERCENT:
            if time.monotonic() > deadline:
                message = (
                    f"another program keeps the GPU {reading.busy_percent}% busy; give the runner a GPU of its own"
                )
                raise Failure("disturbed", None, message)
            time.sleep(0.05)

    def environment(self) -> dict[str, str]:
        if not self._readings:
            return {"gpu state": "not read"}
        spans = {
            "core clock": _span([reading.core_mhz for reading in self._readings], "MHz"),
            "memory clock": _span([reading.memory_mhz for reading in self._readings], "MHz"),
            "temperature": _span([reading.celsius for reading in self._readings], "°C"),
            "throttling": ", ".join(self._readings[-1].slowdowns) or "none",
            "other processes on the card": "" if self._others is None else str(self._others),
        }
        return {name: span for name, span in spans.items() if span}


def _span(figures: list[int | None], unit: str) -> str:
    known = sorted({figure for figure in figures if figure is not None})
    return " to ".join(map(str, dict.fromkeys((known[0], known[-1])))) + f" {unit}" if known else ""


def _output(tool: str, *arguments: str) -> str | None:
    done = devices.ask(tool, *arguments)
    return done.stdout if done and done.returncode == 0 else None


def _nvidia_smi(device: Device, query: str) -> str | None:
    return _output("nvidia-smi", query, "--format=csv,noheader,nounits", "-i", device.id)


def _other_processes(device: Device) -> int | None:
    listed = _nvidia_smi(device, "--query-compute-apps=pid") if device.arch.startswith("sm_") else None
    return None if listed is None else len(listed.split())


def _read(device: Device) -> GpuState | None:
    if not device.is_gpu:
        return None
    return _read_nvidia(device) if device.kfd_node is None else _read_amd(device)


def _read_nvidia(device: Device) -> GpuState | None:
    words = [word.strip() for word in (_nvidia_smi(device, f"--query-gpu={_NVIDIA_FIELDS}") or "").split(",")]
    if len(words) != len(_NVIDIA_FIELDS.split(",")):
        return None
    core, memory, celsius, busy = (int(word) if word.isdigit() else None for word in words[:-1])
    bits = int(words[-1], 16) if words[-1].startswith("0x") else 0
    return GpuState(core, memory, celsius, busy, tuple(name for bit, name in _NVIDIA_SLOWDOWNS.items() if bits & bit))


def _read_amd(device: Device) -> GpuState | None:
    try:
        report = json.loads(_output("amd-smi", "metric", "--gpu", device.pci_address, "--json") or "")
        card = (report["gpu_data"] if isinstance(report, dict) else report)[0]
    except (ValueError, LookupError):
        return None
    # Its throttle status does not tell a power cap from overheating, so it voids nothing.
    return GpuState(
        _amd_figure(card, "clock", "gfx_0", "clk"),
        _amd_figure(card, "clock", "mem_0", "clk"),
        _amd_figure(card, "temperature", "hotspot"),
        _amd_figure(card, "usage", "gfx_activity"),
    )


def _amd_figure(node: Any, *path: str) -> int | None:
    for key in (*path, "value"):
        node = node.get(key) if isinstance(node, dict) else None
    return round(node) if isinstance(node, (int, float)) else None
