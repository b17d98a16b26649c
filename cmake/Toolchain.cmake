# The language standards, and the oldest compilers that are supported.
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # no source file uses C++ modules

# Fails unless the compiler of `language` (C or CXX) is at least GCC 16 or Clang 22.
function(oddsfit_require_compiler language)
  set(id ${CMAKE_${language}_COMPILER_ID})
  set(version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT (id STREQUAL "GNU" AND version VERSION_GREATER_EQUAL 16) AND
     NOT (id STREQUAL "Clang" AND version VERSION_GREATER_EQUAL 22))
    message(FATAL_ERROR "oddsfit requires GCC 16 or later, or Clang 22 or later, but "
                        "${CMAKE_${language}_COMPILER} is ${id} ${version}. Set CC and CXX to a "
                        "supported compiler, and delete ${CMAKE_BINARY_DIR}/CMakeCache.txt.")
  endif()
endfunction()
