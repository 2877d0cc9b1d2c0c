# Builds every file in native/ into one extension module for each instruction set. With a module for each, no code
# for a newer processor can be linked into the path of an older one.
cmake_minimum_required(VERSION 3.18...3.31)
project(oarlock LANGUAGES CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
# GCC's OpenMP is the library that torch has already loaded. Another would start a second pool of spinning threads.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  find_package(OpenMP)
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)

function(add_instruction_set name vector_bytes)
  set(module _native_${name})
  nanobind_add_module(${module} NOMINSIZE NB_DOMAIN oarlock ${sources})
  set_target_properties(${module} PROPERTIES CXX_STANDARD 17 UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(${module} PRIVATE MODULE_NAME=${module} VECTOR_BYTES=${vector_bytes})
  target_compile_options(${module} PRIVATE -O2 -Wall -Wextra -ffp-contract=fast ${ARGN})
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${module} PRIVATE OpenMP::OpenMP_CXX)
  endif()
  if(SKBUILD_STATE STREQUAL "editable")
    install(TARGETS ${module} LIBRARY DESTINATION "${PROJECT_SOURCE_DIR}/src/oarlock/kernels")
  else()
    install(TARGETS ${module} LIBRARY DESTINATION oarlock/kernels)
  endif()
endfunction()

add_instruction_set(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_instruction_set(avx2 32 -mavx2 -mfma)
  add_instruction_set(avx512 64 -mavx512f -mfma)
endif()

if(SKBUILD_STATE STREQUAL "editable")
  file(WRITE "${PROJECT_BINARY_DIR}/oarlock_source.pth" "${PROJECT_SOURCE_DIR}/src\n")
  install(FILES "${PROJECT_BINARY_DIR}/oarlock_source.pth" DESTINATION .)
endif()
