# The kernels, compiled once for each instruction set. Sets ODDSFIT_KERNEL_OBJECTS.

function(oddsfit_add_kernel_set name)
  add_library(kernels_${name} OBJECT ${PROJECT_SOURCE_DIR}/src/kernels/set.c)
  target_link_libraries(kernels_${name} PRIVATE oddsfit_internal)
  target_compile_definitions(kernels_${name} PRIVATE OF_SET_SYMBOL=of_kernels_${name}
                                                     OF_SET_NAME="${name}")
  # Fused multiply-adds are allowed here and nowhere else.
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${ARGN})
  set(ODDSFIT_KERNEL_OBJECTS ${ODDSFIT_KERNEL_OBJECTS} $<TARGET_OBJECTS:kernels_${name}> PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  oddsfit_add_kernel_set(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
  oddsfit_add_kernel_set(avx2 -mavx2 -mfma)
  oddsfit_add_kernel_set(baseline)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  oddsfit_add_kernel_set(neon)
else()
  message(FATAL_ERROR "oddsfit builds for x86-64 and 64-bit Arm, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
