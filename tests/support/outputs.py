"""Small outputs in each benchmark format, laid out as the tools write them."""

import json

from runners.formats.read import read
from runners.formats.settings import OutputSettings


def reading(text, format, **settings):
    settings = OutputSettings(format=format, **settings)
    settings.check_output()
    return read(settings, text)


def values(text, format, **settings):
    return {name: result.value for name, result in reading(text, format, **settings).results.items()}


def google(*runs):
    common = {"run_type": "iteration", "time_unit": "ns"}
    return json.dumps({"context": {"num_cpus": 2}, "benchmarks": [common | run for run in runs]}, indent=2)


def nvbench_state(name, times, axes=None, skip_reason=None):
    def named(pairs):
        return [{"name": key, "type": "string", "value": str(value)} for key, value in pairs.items()] or None

    summaries = [{"tag": tag, "data": named({"value": time})} for tag, time in times.items()]
    skip = {"is_skipped": True, "skip_reason": skip_reason} if skip_reason else {"is_skipped": False}
    return {"name": name, "axis_values": named(axes or {}), "summaries": summaries or None, **skip}


def nvbench(*states):
    return json.dumps({"meta": {}, "devices": [], "benchmarks": [{"name": "scan", "states": states}]}, indent=2)


def llama_test(**fields):
    fixed = {"build_commit": "1a2b3c4", "model_type": "tiny", "n_batch": 64, "n_prompt": 0, "n_gen": 0, "n_depth": 0}
    return fixed | {"test_time": f"00:00:{fields['avg_ts']}", "avg_ns": 1e9 / fields["avg_ts"]} | fields


TRITON = """\
layer-norm:
        M        N  Fused FP16 (GB/s)  Torch (eager) (GB/s)
0   128.0   1024.0             158.16                 96.32
1  4096.0  65536.0            2565.12                   NaN
"""

CUTLASS = """\
=============================
  Problem ID: 1
         Runtime: 0.25  ms

CSV Results:

Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,split_k_slices,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs
1,CUTLASS,gemm,sgemm_a,passed,success,universal,64,32,16,f32:column,1,100,200,2,0.25,1.5,3
2,CUTLASS,gemm,sgemm_a,not_verified,success,universal,64,32,16,f32:column,2,100,200,2,0.5,1.5,3
1,cuBLAS,gemm,sgemm_a,passed,success,universal,64,32,16,f32:column,1,100,200,2,0.125,1.5,3
1,CUTLASS,gemm,sgemm_b,incorrect,success,universal,64,32,16,f32:column,1,100,200,2,0.01,1.5,3
1,CUTLASS,gemm,sgemm_c,not_supported,error_not_supported,universal,64,32,16,f32:column,1,100,200,2,0,,
"""

CSV = "kernel,n,time_ms\nadd,1024,1.5\nadd,4096,1234.25\nscan,1024,0.75\n"
CSV_SETTINGS = {"column": "time_ms", "keys": ("kernel", "n")}
LOG = "warming up\nrope n=64: 12.5 us\nrope n=128: 1.25 ms\n"
LOG_PATTERN = r"^(?P<name>\w+) n=(?P<n>\d+): (?P<value>\S+) (?P<unit>\S+)$"

SAMPLES = {
    "google-benchmark": (google({"name": "BM_add/64", "real_time": 20}, {"name": "BM_add/128", "real_time": 41.5}), {}),
    "nvbench": (nvbench(nvbench_state("N=8", {"nv/cold/time/gpu/mean": 2e-6}, {"N": 8})), {}),
    "pytest-benchmark": (json.dumps({"benchmarks": [{"fullname": "t.py::a", "stats": {"median": 0.5}}]}, indent=4), {}),
    "llama-bench": (json.dumps([llama_test(n_prompt=8, avg_ts=90.5), llama_test(n_gen=4, avg_ts=7)], indent=2), {}),
    "triton": (TRITON, {"column": "Fused FP16"}),
    "cutlass": (CUTLASS, {}),
    "csv": (CSV, CSV_SETTINGS),
    "json": ('{"op": "add", "n": 8, "ms": 1.5}\n{"op": "add", "n": 64, "ms": 4.25}\n', {"column": "ms"}),
    "pattern": (LOG, {"pattern": LOG_PATTERN}),
}
