from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="rownorm",
    packages=["rownorm"],
    ext_modules=[
        CUDAExtension(
            "rownorm._C", ["csrc/ops.cpp", "csrc/row_norm.cu"], extra_compile_args={"cxx": ["-O1"], "nvcc": ["-O3"]}
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
