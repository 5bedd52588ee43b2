# One program holds every target. In tests/fuzz/run's build libFuzzer drives it; in any other it
# replays the inputs that it is given.
option(TRACEWELL_FUZZ "Link the fuzz targets with libFuzzer" OFF)

file(GLOB targets CONFIGURE_DEPENDS target_*.c)
add_executable(fuzz fuzz.c ${targets})
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fuzz server)
if(TRACEWELL_FUZZ)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz PRIVATE replay.c)
endif()
