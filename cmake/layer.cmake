# No contraction into FMA: the reference evaluator and constant folding must round as NumPy does.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -ffunction-sections -fdata-sections)
if(SUTURE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
# The disk cache tells builds apart by their id.
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:--build-id=sha1)
if(SUTURE_SANITIZE)
  # Generated code and LLVM have none of the metadata that `function` and `vptr` read. A user's array may start at any
  # address, which both supported processors allow.
  set(unchecked -fno-sanitize=function,vptr,alignment)
  add_compile_options(-O1 -g1 -fsanitize=${SUTURE_SANITIZE} ${unchecked} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SUTURE_SANITIZE} ${unchecked})
elseif(SUTURE_BUILD_PYTHON AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  # A call from Python passes through dozens of short functions in several layers, which only the linker can inline.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE LANGUAGES CXX)
endif()

# Compiles the sources of each folder as one file, since four fifths of the time for a single source goes on its headers.
# So the names in anonymous namespaces must differ within a folder.
function(suture_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SUTURE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# One static library from the sources under the current folder, less the `*_main.cc` and `*_binding.cc` of programs
# and extension modules.
function(suture_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "_(main|binding)\\.cc$")
  add_library(${name} STATIC ${sources})
  suture_unite_folders(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_link_libraries(${name} PUBLIC ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
endfunction()
