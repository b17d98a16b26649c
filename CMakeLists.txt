cmake_minimum_required(VERSION 3.18)
file(STRINGS include/oddsfit.h version_line REGEX "define ODDSFIT_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(oddsfit VERSION ${version} LANGUAGES C)

option(ODDSFIT_FILES "Build files, formulas, reports and the command; without, only arrays" ON)
option(ODDSFIT_PYTHON "Build the Python package, in python/ of the build folder" OFF)
option(ODDSFIT_TESTS "Build the tests and the examples" OFF)
option(ODDSFIT_WERROR "Treat warnings as errors" OFF)
set(ODDSFIT_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_DEFAULT_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-float-conversion
                    -ffp-contract=off -fno-math-errno $<$<BOOL:${ODDSFIT_WERROR}>:-Werror>)
if(ODDSFIT_SANITIZE)
  add_compile_options(-fsanitize=${ODDSFIT_SANITIZE} -fno-sanitize-recover=all -g)
  add_compile_definitions(OF_SANITIZED)
  add_link_options(-fsanitize=${ODDSFIT_SANITIZE})
endif()

# Finds a library and its header, or says which Debian package has them.
function(oddsfit_require name header package)
  find_path(${name}_INCLUDE ${header} PATH_SUFFIXES openblas)
  if(ARGN)
    find_library(${name}_LIBRARY NAMES ${ARGN})
  endif()
  if(NOT ${name}_INCLUDE OR (ARGN AND NOT ${name}_LIBRARY))
    message(FATAL_ERROR "${name} is missing: install ${package}, or run scripts/install-packages")
  endif()
  target_include_directories(oddsfit_internal SYSTEM INTERFACE ${${name}_INCLUDE})
  set(libraries ${libraries} ${${name}_LIBRARY} PARENT_SCOPE)
endfunction()

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
add_library(oddsfit_internal INTERFACE)
target_include_directories(oddsfit_internal INTERFACE include src)
set(libraries OpenMP::OpenMP_C Threads::Threads m)
oddsfit_require(OpenBLAS cblas.h libopenblas-openmp-dev openblas)
oddsfit_require(LAPACK lapack.h liblapacke-dev) # the routines themselves are in OpenBLAS
include(cmake/Kernels.cmake)

# The numerical core needs only OpenMP and OpenBLAS.
file(GLOB sources CONFIGURE_DEPENDS src/pass/*.c src/solve/*.c src/infer/*.c)
list(APPEND sources src/base/error.c src/base/labels.c src/base/pool.c src/base/task.c src/base/text.c
     src/formula/expression.c src/design/arrays.c src/design/coding.c src/design/compressed.c
     src/design/folds.c src/design/off_centre.c src/design/store.c src/design/view.c src/kernels/choose.c
     src/model/model.c src/score/scorer.c src/score/predict_arrays.c src/fit/fit.c
     src/fit/fit_arrays.c src/fit/cross_validation.c src/fit/penalised.c src/fit/rules.c
     src/fit/term_tests.c src/fit/uncertainty.c src/fit/unpenalised.c src/fit/fingerprint.c
     src/fit/hypothesis.c src/base/quantiles.c src/effects/averages.c src/effects/derived.c
     src/effects/diagnostics.c src/effects/inflation.c src/effects/margins.c src/base/jobs.c
     src/design/resample.c src/fit/finish.c src/fit/validation.c src/judge/binary.c
     src/judge/calibration.c src/judge/evaluate_arrays.c src/judge/judge.c src/judge/ranking.c
     src/judge/ranks.c src/base/wire.c src/base/rounds.c src/design/shard_folds.c)

if(ODDSFIT_FILES)
  enable_language(CXX)
  oddsfit_require(Jansson jansson.h libjansson-dev jansson)
  oddsfit_require(utf8proc utf8proc.h libutf8proc-dev utf8proc)
  oddsfit_require(zlib zlib.h zlib1g-dev z)
  oddsfit_require(ReadStat readstat.h libreadstat-dev readstat)
  oddsfit_require(fast_float fast_float/fast_float.h libfast-float-dev)
  file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/*/*.cpp)
  list(FILTER sources EXCLUDE REGEX "kernels/set\\.c$")
endif()

add_library(oddsfit_objects OBJECT ${sources})
target_link_libraries(oddsfit_objects PRIVATE oddsfit_internal OpenMP::OpenMP_C)

# liboddsfit.so is what is installed. The command and the tests link the same code statically.
add_library(oddsfit SHARED $<TARGET_OBJECTS:oddsfit_objects> ${ODDSFIT_KERNEL_OBJECTS})
add_library(oddsfit_static STATIC $<TARGET_OBJECTS:oddsfit_objects> ${ODDSFIT_KERNEL_OBJECTS})
set_target_properties(oddsfit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library oddsfit oddsfit_static)
  target_include_directories(${library} INTERFACE include)
  target_link_libraries(${library} PRIVATE ${libraries})
endforeach()

include(GNUInstallDirs)
if(SKBUILD) # a wheel holds the extension and the command, which link the library statically
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS oddsfit)
  install(FILES include/oddsfit.h include/oddsfit_shards.h TYPE INCLUDE)
endif()

if(ODDSFIT_FILES)
  add_executable(oddsfit_command cli/main.c cli/arguments.c cli/help.c cli/options.c cli/progress.c)
  target_link_libraries(oddsfit_command PRIVATE oddsfit_static)
  set_target_properties(oddsfit_command PROPERTIES OUTPUT_NAME oddsfit)
  install(TARGETS oddsfit_command DESTINATION ${CMAKE_INSTALL_BINDIR})
endif()

if(ODDSFIT_PYTHON)
  add_subdirectory(python)
endif()

if(ODDSFIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_executable(bench_pass EXCLUDE_FROM_ALL bench/pass.c)
target_link_libraries(bench_pass PRIVATE oddsfit_static oddsfit_internal OpenMP::OpenMP_C)
