suture_layer(suture_runtime PUBLIC suture_ir Threads::Threads)

# Only these files may use wider instructions; `MatrixRoutinesFor` picks among them at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(products/matmul_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(products/matmul_avx512.cc PROPERTIES COMPILE_OPTIONS "-mavx512f")
endif()
