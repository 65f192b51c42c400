suture_layer(suture_frontend PUBLIC suture_backend Python::Module Python::NumPy)

Python_add_library(_core MODULE WITH_SOABI module_main.cc async_binding.cc shapes_binding.cc)
target_link_libraries(_core PRIVATE suture_frontend pybind11::headers)
# Numba and JAX bring their own LLVM: ours must not be visible to them.
target_link_options(_core PRIVATE LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(SKBUILD)
  install(TARGETS _core DESTINATION suture)
else()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SUTURE_MODULE_DIR})
endif()
