# suture in a C++ program, with no Python:
#   cmake -S examples/embedding -B /tmp/embedding && cmake --build /tmp/embedding && /tmp/embedding/softmax
cmake_minimum_required(VERSION 3.25)
project(embedding LANGUAGES CXX)

if(NOT TARGET suture_backend)
  add_subdirectory(../.. suture EXCLUDE_FROM_ALL)
endif()

add_executable(softmax softmax.cc)
target_link_libraries(softmax PRIVATE suture_backend)
