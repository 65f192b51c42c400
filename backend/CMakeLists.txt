suture_layer(suture_backend PUBLIC suture_passes suture_runtime PRIVATE suture_llvm ${SLEEF_LIBRARY} ${CMAKE_DL_LIBS})
