# Replaces absent.c with the CUDA kernels. The C part of the back end is in every build.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # the second also leaves PTX, for later GPUs
endif()
# nvcc 13 accepts GCC up to 15 as its host compiler, so the .cu file alone uses an older one.
if(NOT DEFINED CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12)
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    message(FATAL_ERROR "nvcc needs a host compiler from g++-12 to g++-15: install one, or name it "
                        "with -DCMAKE_CUDA_HOST_COMPILER")
  endif()
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

add_library(oddsfit_device OBJECT src/backend/cuda/device.cu)
target_include_directories(oddsfit_device PRIVATE src)
target_compile_options(oddsfit_device PRIVATE $<$<BOOL:${ODDSFIT_WERROR}>:--Werror=all-warnings>)
list(FILTER sources EXCLUDE REGEX "cuda/absent\\.c$")
list(APPEND ODDSFIT_KERNEL_OBJECTS $<TARGET_OBJECTS:oddsfit_device>)
list(APPEND libraries CUDA::cudart_static CUDA::cublas stdc++)
