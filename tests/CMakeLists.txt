find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(unit_tests PRIVATE -O0)  # Only the code under test has to be fast.
set_source_files_properties(unit/cluster_faults_test.cc unit/machine_crash_test.cc unit/server_faults_test.cc
                            PROPERTIES COMPILE_OPTIONS -O1)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${BERTH_UNITY})
target_link_libraries(unit_tests PRIVATE berth_cli GTest::gmock GTest::gtest_main)

add_library(asan_options OBJECT asan_options.cc)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  target_link_libraries(berth PRIVATE asan_options)
endif()

# Stand-ins for NVIDIA's driver, which program/driver.py installs.
add_library(nvidia-ml SHARED nvml/stand_in.cc nvml/stand_in_mig.cc nvml/stand_in_use.cc)
add_library(cuda SHARED nvml/cuda_stand_in.cc)
foreach(library nvidia-ml cuda)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${library} PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/nvml)
  # Like NVIDIA's, they need only glibc, which is all that berth's image has for them.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${library} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs=ALL)
  endif()
endforeach()
# Python loads this one, and has no sanitizer.
target_compile_options(cuda PRIVATE -fno-sanitize=all)
target_link_options(cuda PRIVATE -fno-sanitize=all)

add_executable(nvidia-cuda-mps-control nvml/mps_control.cc)
target_compile_options(nvidia-cuda-mps-control PRIVATE -fno-sanitize=all)
target_link_options(nvidia-cuda-mps-control PRIVATE -static -fno-sanitize=all)
set_target_properties(nvidia-cuda-mps-control PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/nvml)

# Compiling it is the test; program/test_nvml.py does that.
file(GLOB nvml_header CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.tools/targets/*/include/nvml.h)
if(nvml_header)
  cmake_path(GET nvml_header PARENT_PATH nvml_folder)
  add_library(nvml_declarations_check OBJECT EXCLUDE_FROM_ALL nvml/declarations_check.cc)
  target_include_directories(nvml_declarations_check PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(nvml_declarations_check SYSTEM PRIVATE ${nvml_folder})
endif()
