suture_layer(suture_frontend PUBLIC suture_backend Python::Module Python::NumPy)

Python_add_library(_core MODULE WITH_SOABI module_main.cc shapes_binding.cc)
target_link_libraries(_core PRIVATE suture_frontend pybind11::headers)
# Numba and JAX bring their own LLVM: ours must not be visible to them.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
if(SKBUILD)
  install(TARGETS _core DESTINATION suture)
else()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/suture)
endif()
