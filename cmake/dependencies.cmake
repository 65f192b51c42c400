function(suture_missing what package)
  message(FATAL_ERROR "suture needs ${what}. On Debian: apt-get install ${package}")
endfunction()

find_package(Threads REQUIRED)

find_package(absl CONFIG QUIET)
if(NOT absl_FOUND)
  suture_missing("Abseil" libabsl-dev)
endif()

# LLVM's version file accepts only its own major version, so the minimum is checked by hand.
find_package(LLVM CONFIG QUIET HINTS /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21)
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS 19)
  suture_missing("LLVM 19 or newer (LLVM_DIR picks one)" "llvm-19-dev libzstd-dev zlib1g-dev")
endif()
llvm_map_components_to_libnames(llvm_libraries orcjit passes native)
add_library(suture_llvm INTERFACE)
target_include_directories(suture_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(suture_llvm INTERFACE ${llvm_libraries})

find_library(SLEEF_LIBRARY sleef)
if(NOT SLEEF_LIBRARY)
  suture_missing("SLEEF" libsleef-dev)
endif()

if(SUTURE_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_cmake_dir())"
                  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})
endif()
