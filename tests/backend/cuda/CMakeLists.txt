# With ODDSFIT_CUDA these tests need a GPU. Without, they run on an emulator, whose definition of
# the device is linked before the library's own.
if(NOT ODDSFIT_CUDA)
  enable_language(CXX)
  add_library(cuda_emulator OBJECT emulator/emulator.cpp emulator/threads.cpp)
  target_include_directories(cuda_emulator BEFORE PUBLIC emulator)
  # Its coroutines jump between stacks, which the fortified longjmp rejects.
  target_compile_options(cuda_emulator PRIVATE -U_FORTIFY_SOURCE)
  # Device code has `#pragma unroll`, partial initializers, and typed views of raw device memory.
  target_compile_options(cuda_emulator PRIVATE -O2 -fno-strict-aliasing -Wno-unknown-pragmas
                                               -Wno-missing-field-initializers)
  target_compile_definitions(cuda_emulator INTERFACE EMULATED)
  target_link_libraries(cuda_emulator PRIVATE oddsfit_internal)
  set(emulator cuda_emulator)
endif()

function(oddsfit_add_cuda_test name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE -Wno-missing-field-initializers)
  target_link_libraries(${name} PRIVATE ${emulator} oddsfit_static oddsfit_internal ${libraries} ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

oddsfit_add_cuda_test(test_cuda_pass test_cuda_pass.c)
oddsfit_add_cuda_test(test_cuda_fits test_cuda_fits.c)
if(ODDSFIT_FILES)
  oddsfit_add_cuda_test(test_pass_on_cuda ../test_pass.c ${CMOCKA})
  target_compile_definitions(test_pass_on_cuda PRIVATE DEVICE=ODDSFIT_CUDA)
endif()
