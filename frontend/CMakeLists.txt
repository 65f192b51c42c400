suture_layer(suture_frontend PUBLIC suture_backend Python::Module Python::NumPy)
# These define macros that change what the headers of CPython and NumPy declare.
set_source_files_properties(guards/stamps.cc python/eval_breaker.cc python/numpy_api.cc python/python_frame.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The names of the rows of codes.def, in a header that changes only when they do.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reports/codes.def)
file(READ reports/codes.def catalogue)
foreach(kind BREAK FALLBACK)
  string(REGEX MATCHALL "\nSUTURE_${kind}\\(k[A-Za-z]+" ${kind} "${catalogue}")
  list(TRANSFORM ${kind} REPLACE ".*\\(" "")
  list(JOIN ${kind} ", " ${kind})
endforeach()
file(CONFIGURE OUTPUT generated/frontend/code_kinds.h
     CONTENT "#define SUTURE_BREAK_KINDS ${BREAK}\n#define SUTURE_FALLBACK_KINDS ${FALLBACK}\n")
target_include_directories(suture_frontend SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*_main.cc bindings/*_binding.cc)
Python_add_library(_core MODULE WITH_SOABI ${bindings})
suture_unite_folders(_core)
target_link_libraries(_core PRIVATE suture_frontend pybind11::headers)
# Numba and JAX bring their own LLVM: ours must not be visible to them.
target_link_options(_core PRIVATE LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/bindings/exports.map)
if(SKBUILD)
  install(TARGETS _core DESTINATION suture)
else()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SUTURE_MODULE_DIR})
endif()
