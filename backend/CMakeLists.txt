suture_layer(suture_backend PUBLIC suture_passes suture_runtime PRIVATE suture_llvm ${SLEEF_LIBRARY} ${CMAKE_DL_LIBS})

# Only these files may use wider instructions; `MatmulFor` picks among them at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(matmul_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(matmul_avx512.cc PROPERTIES COMPILE_OPTIONS "-mavx512f")
endif()
