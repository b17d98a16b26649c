find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(core MODULE binding/call.c binding/evaluate.c binding/factorize.c binding/fit.c
                        binding/labels.c binding/matrix.c binding/model.c binding/module.c binding/options.c
                        binding/predict.c binding/results.c binding/shards.c binding/table.c)
target_link_libraries(core PRIVATE oddsfit_static oddsfit_internal OpenMP::OpenMP_C Python::Module)
target_link_options(core PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(core PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/oddsfit)

if(SKBUILD)
  install(TARGETS core DESTINATION oddsfit)
else() # links to the sources complete the package, for tests and benchmarks
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} oddsfit/*.py)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/oddsfit)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
