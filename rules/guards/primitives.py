"""The names that languages, vendors' runtimes and test frameworks give to what the detectors look for. Data only.

A set holds single words: `cudaStreamSynchronize` is cuda, stream and synchronize. A pattern matches a whole name.
Nothing here belongs to one repository, whose own names are judged by their definitions.
"""

import re

from rules.patterns import lazy


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Checks and failures
CHECK_VERBS = "assert assertion check dcheck icheck enforce ensure expect require verify validate"
CHECKING = word_set(CHECK_VERBS)
CHECKING_IN_ONE_WORD = lazy(r"ASSERT|CHECK(?!POINT|SUM)|(?:EXPECT|REQUIRE|ENSURE)S")
NOT_CHECKING = word_set("print log get set is has should skip enable disable add register output call version min")
NON_CHECK_MACROS = word_set("switch dispatch assume unused ignore info capture message nofail skip set vlog dlog")
FAILING = word_set("abort fatal panic throw raise unreachable trap fail failure die terminate exit")
EXPECTING_ERRORS = word_set("raises throw throws")
LOGGING = word_set("print printf fprintf puts perror cout cerr clog stderr log logger logging warn warning warnings")
ASSERTED_RELATIONS = {
    "eq": "==", "equal": "==", "equals": "==", "streq": "==", "is": "==", "ne": "!=", "not equal": "!=", "is not": "!=",
    "lt": "<", "less": "<", "le": "<=", "less equal": "<=", "gt": ">", "greater": ">", "ge": ">=",
    "greater equal": ">=", "in": "in", "not in": "not in", "array equal": "==", "list equal": "==", "tuple equal": "==",
}  # fmt: skip
ERROR_VALUE = lazy(r"(?i:.*(?:error|invalid|fail|unsupported|not_?supported|unimplemented).*|err_.*)|E[A-Z]{4,}")
FAILURE_LABELS = word_set("fail failed failure err error")
VALIDATING = word_set("implement supported supports valid validate check verify")
CANNOT_FAIL = word_set("printf fprintf print free memcpy memset append extend update push_back super range")
LIBRARIES = word_set("std torch at tl triton np os sys math random pytest logging logger warnings")

# Vendors' runtimes, launches and statuses
RUNTIMES = word_set(
    "cuda cu hip cublas cudnn cufft curand cusolver cusparse cutlass cub nccl rccl nvrtc hiprtc nvml nvshmem rocblas "
    "hipblas hipblaslt miopen rocm hsa mpi musa acl aclrt sycl cl vk ze gpu driver status err errchk"
)
RUNTIME_CALL = lazy(r"(?:cu|hip|roc|nv|nccl|musa|aclrt|miopen|gpu|cl|vk|ze)[a-z]*[A-Z]|(?:MPI|hsa|nvshmemx?)_")
ACTIONS = word_set(
    "run launch execute init initialize create destroy alloc allocate malloc free open close read write fread fwrite "
    "load save set copy memcpy memset sync synchronize wait build compile update register insert emplace"
)
LAST_ERROR = lazy(r"(?![nr]ccl)[a-z]\w*(?:GetLastError|PeekAtLastError)")
STATUS = word_set("status stat err error rc ret retval result res code")
SUCCESS = word_set("success")
STATUS_MACRO_ENDINGS = word_set("try call error ok status")

# Kernels and their memory
KERNEL_DECORATORS = word_set("jit kernel prim func macro triton cute gluon helion")
THREAD_NAMES = word_set(
    "threadIdx blockIdx hipThreadIdx_x __shared__ program_id thread_idx get_global_id get_local_id nd_item item_ct1"
)
MEMORY_ACCESS = word_set("load store copy atomic ldg stg ld st cp gather scatter prefetch memcpy read write")
MASK_KEYWORDS = ("mask", "extra_mask", "pred")
CLAMPS = word_set("min max minimum maximum clamp clip umin umax")
INDEX = word_set("idx index offset offs off row col pos id ids end")
WHOLE_TILES = word_set("even divisible aligned full")
SHARED_MEMORY = word_set("smem shared shmem lds")
ALLOCATING = word_set("empty zeros ones full new make alloc allocate")

# Barriers
SYNCING = word_set("sync synchronize syncthreads syncwarp syncwarps barrier bar")
FENCING = word_set("fence threadfence membar")
WAITING = word_set("wait waitcnt acquire")
NOT_BARRIERS = word_set(
    "shfl shuffle ballot vote any all match reduce mma wmma matrix ldmatrix init initialize alloc allocate create make "
    "get set is has need needs use emit add destroy inval invalidate expect try test arrive ptr size count stdio"
)
BLOCKING_CALL = lazy(r"(?:cuda|hip)Mem(?:cpy|set)(?:2D|3D)?|item|cpu|tolist")
DEVICE = word_set("cuda hip accelerator stream event device syncthreads threadfence arch barrier")
OWN_WORK = word_set("async prior group waitcnt tma bulk wgmma warpgroup griddepcontrol")
"""A wait for one of these concerns the thread's own work, and holds it for no other thread."""
SIGNALLING = word_set("record arrive commit")
CLOCKS = word_set("time timer perf clock chrono elapsed")

# Tests
PLATFORMS = word_set(
    "cuda hip rocm amd nvidia intel xpu npu tpu mps cpu gpu gpus device arch sm gfx capability version platform "
    "backend driver available availability installed spec importorskip environ getenv env memory windows linux "
    "darwin capacity ampere hopper blackwell"
)
BENCHMARK_PATH = lazy(r"(?:^|[/_.-])(?:micro)?bench(?:mark|es)?(?:s|ing)?(?:[/_.-]|$)", re.I)
TEST_MACRO = lazy(r"(?:\w+_)?(?:TEST(?:_[FP]|_CASE\w*)?|SCENARIO)")
TEST_PATH = lazy(r"(?:^|[/_.-])(?:unit_?|g)?tests?(?:[/_.-]|$)|(?:^|/)conftest\.py$", re.I)
SKIPPING = word_set("skip skipif xfail importorskip")
C_SKIP_MARK = lazy(
    r"\bDISABLED_|\bskip\s*\((?!\s*false)|\b(?:may|should)_fail\b|\[(?:\.[^\]]*|!(?:may|should)fail|!hide)\]"
)
SKIPS_IF = {"skipif": True, "skipIf": True, "xfail": True, "skipUnless": False}

# Tolerances
TOLERANCE = lazy(r"[ar]?tols?|tolerances?|eps|epsilon|delta|margin|thresh|threshold|ulps?|nmse")
ERROR_MEASURES = word_set("diff err error abs fabs mse nmse rmse mismatch ulp dist delta norm")
SIMILARITY_MEASURES = word_set("cos cosine sim similarity psnr snr sqnr accuracy corr")
COMPARING = word_set("close allclose near approx compare match similar diff error")
REFERENCE = word_set("ref reference expected want golden torch np")
ARRAY_LIBRARIES = word_set("torch np numpy jnp jax cp cupy math paddle tf mx self at")
TOLERANCE_POSITIONS = {
    "allclose": {2: "rtol", 3: "atol"}, "isclose": {2: "rtol", 3: "atol"}, "assert_allclose": {2: "rtol", 3: "atol"},
    "EXPECT_NEAR": {2: "atol"}, "ASSERT_NEAR": {2: "atol"}, "WithinAbs": {1: "atol"}, "WithinRel": {1: "rtol"},
    "WithinULP": {1: "ulps"}, "approx": {1: "rel"}, "assertAlmostEqual": {2: "places"}, "epsilon": {0: "rtol"},
    "margin": {0: "atol"}, "FloatNear": {1: "atol"}, "DoubleNear": {1: "atol"},
}  # fmt: skip
DEFAULT_TOLERANCES = {
    "allclose": (1e-5, 1e-8), "isclose": (1e-5, 1e-8), "assert_allclose": (1e-7, 0), "assert_close": (1.6e-2, 1e-5),
}  # fmt: skip
"""Relative and absolute. For `assert_close`, the loosest over the common types."""
EXACT_COMPARISON = lazy(r"equal|assert_equal|assert_array_equal|assertEqual|(?:EXPECT|ASSERT)_(?:FLOAT_|DOUBLE_)?EQ")


# The protections
WIDE_INTEGER = lazy(r"u?int64(?:_t)?|U?[Ii]nt64|[iu]64|s?size_t|u?intptr_t|ptrdiff_t|long|sizeof|\d+[uU]?[lL]+[uU]?")
NARROW_INTEGER = lazy(r"u?int(?:8|16|32)?(?:_t)?|U?[Ii]nt32|[iu]32|unsigned|short")
MAKES_CONTIGUOUS = lazy(r"(?!_*(?i:is|check|assert|non|not))\w*[cC]ontig(?:uous)?(?:array|_\w+|[A-Z]\w*)?")
DEVICE_GUARD = lazy(r"(?i)\w*(?:cuda|hip|xpu|device|gpu)_?guard\w*|\w*device_(?:of|ctx|context)")
SETS_DEVICE = lazy(r"(?i)\w*(?:set_?(?:current_?)?device|CtxSetCurrent|CtxPushCurrent)")
SHARED_MEMORY_OPT_IN = lazy(r"(?i)\w*max_?dynamic_?shared\w*")
GRID_LIMIT = lazy(
    r"65'?53[56][uUlL]*|0[xX][fF]{4}[uU]?|UINT16_MAX|USHRT_MAX|(?i:\w*(?:max_?grid|grid\w*(?:max|limit))\w*)"
)
SMALL_DIMENSIONS = word_set(
    "h hv hq hk hkv head heads nheads g group groups ngroups split splits expert experts k v d dim nk nv nd ns nc "
    "bk bv bd bt bc sm sms"
)
TUNER_STATE = ("restore_value", "reset_to_zero")
FILLS = lazy(r"(?:new_)?(?:zeros|ones|full)(?:_like)?|zero_|fill_?|calloc|\w*[mM]emset\w*")
UNFILLED = word_set("empty malloc")
WRITING = word_set("store atomic")
REDUCING = word_set("sum max min dot cumsum reduce softmax argmax argmin scan")
PARTIAL_FUNCTION = lazy(
    r"_*[fh]?(?:exp|log|r?sqrt|rcp|div(?:ide)?|reciprocal|pow|a(?:cos|sin|tanh))(?:2|10|1p)?f?(?:_r[nzud])?"
)
LIMITING = lazy(r"_*[fh]?(?:max|min)(?:imum|f)?|clamp\w*|clip|nan_to_num_?|is(?:nan|inf|finite)|safe_\w+|\w+_safe")
EPSILON = word_set("eps epsilon tiny")
INFINITY = word_set("inf infinity nan")
