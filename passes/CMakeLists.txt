suture_layer(suture_passes PUBLIC suture_ir)

add_executable(suture-opt suture_opt_main.cc)
target_link_libraries(suture-opt PRIVATE suture_passes)
set_target_properties(suture-opt PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(SKBUILD)
  install(TARGETS suture-opt DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
