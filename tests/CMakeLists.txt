pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
set(Python3_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "The Python that sees Debian's modules")
find_package(Python3 3.11 REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} server client PkgConfig::cmocka)
  add_test(NAME unit/${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source ${end_to_end_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME e2e/${name} COMMAND ${Python3_EXECUTABLE} -B -W ignore::ResourceWarning -m unittest -v ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(e2e/${name} PROPERTIES ENVIRONMENT TRACEWELL_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600)
endforeach()

# These trace the whole machine, so other tests' work would fill their buffers.
set_tests_properties(e2e/test_agent e2e/test_fleet_outages e2e/test_record e2e/test_perf_record
                     e2e/test_reports_record PROPERTIES RUN_SERIAL ON)

# It needs programs that Debian lacks, so it runs only under `ctest -C Cluster`: see cluster/run.
add_test(NAME cluster CONFIGURATIONS Cluster
         COMMAND ${Python3_EXECUTABLE} -B -W ignore::ResourceWarning -m unittest discover -v
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cluster)
set_tests_properties(cluster PROPERTIES TIMEOUT 3600 ENVIRONMENT
                     "TRACEWELL_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/e2e")

add_executable(storage_probe cluster/storage_probe.c)
target_link_libraries(storage_probe store)

add_executable(fleet_load bench/fleet_load.c)
target_link_libraries(fleet_load client)

# A program for LTTng to trace. It is built as a user's would be, with none of our options.
pkg_check_modules(lttng_ust REQUIRED IMPORTED_TARGET lttng-ust)
add_executable(numbered fixtures/numbered.c)
target_include_directories(numbered PRIVATE fixtures)
target_link_libraries(numbered PkgConfig::lttng_ust)
set_target_properties(numbered PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")

add_subdirectory(fuzz)
