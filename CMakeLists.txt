cmake_minimum_required(VERSION 4.4)
project(tracewell VERSION 0.1.0 LANGUAGES C)

# Clang is for fuzzing and for cross-building.
set(oldest_GNU 16)
set(oldest_Clang 22)
if(CMAKE_C_COMPILER_VERSION VERSION_LESS oldest_${CMAKE_C_COMPILER_ID})
  message(FATAL_ERROR "Tracewell needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, and "
                      "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}")
endif()

option(TRACEWELL_SERVER "Build the server as well as the client" ON)
option(TRACEWELL_WERROR "Treat warnings as errors" OFF)
option(TRACEWELL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
include(CTest)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_C_FLAGS_RELEASE "-O3 -g -D_FORTIFY_SOURCE=2") # assertions stay on

if(TRACEWELL_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(CMAKE_BUILD_TYPE STREQUAL Release)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()
add_compile_options(-fstack-protector-strong)
add_link_options(LINKER:--as-needed,--build-id LINKER:-z,relro,-z,now)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 TRACEWELL_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/lib)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_library(UNISTRING unistring REQUIRED)
find_library(IBERTY iberty REQUIRED)
foreach(package jansson libzstd libxxhash zlib openssl libevent libcurl
                libtracefs libelf libdw libbpf libarchive inih)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
if(TRACEWELL_SERVER)
  pkg_check_modules(libevent_openssl REQUIRED IMPORTED_TARGET libevent_openssl)
  pkg_check_modules(sqlite3 REQUIRED IMPORTED_TARGET sqlite3)
  pkg_check_modules(expat REQUIRED IMPORTED_TARGET expat)
  pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
  include(deploy/llhttp.cmake)
endif()

# Callbacks have parameters that they do not need, and structures start with the members that matter.
add_compile_options(-Wall -Wextra -Wshadow -Wmissing-prototypes -Wvla
                    -Wno-unused-parameter -Wno-missing-field-initializers
                    $<$<BOOL:${TRACEWELL_WERROR}>:-Werror>)

# Each folder is a library of all its sources, and may use only the libraries named after it.
function(folder_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

folder_library(base lib/base PkgConfig::jansson PkgConfig::libxxhash PkgConfig::inih ${UNISTRING} Threads::Threads)
folder_library(proto proto base PkgConfig::libzstd PkgConfig::openssl PkgConfig::libevent)
folder_library(pack lib/pack proto PkgConfig::zlib)
folder_library(table lib/table base PkgConfig::libzstd)
folder_library(symbols lib/symbols base PkgConfig::libelf PkgConfig::libdw ${IBERTY})
folder_library(formats lib/formats proto table symbols PkgConfig::libarchive PkgConfig::libbpf PkgConfig::zlib)
folder_library(client client pack formats PkgConfig::libcurl PkgConfig::libtracefs m)
add_executable(tracewell client/main.c)
target_link_libraries(tracewell client)

if(TRACEWELL_SERVER)
  folder_library(store lib/store proto PkgConfig::sqlite3 PkgConfig::libpq PkgConfig::libcurl PkgConfig::expat)
  folder_library(index lib/index store formats)
  folder_library(query lib/query index)
  folder_library(sql lib/sql query PkgConfig::sqlite3 m)
  folder_library(reports lib/reports query m)
  folder_library(export lib/export reports)
  folder_library(server server sql export pack llhttp PkgConfig::libevent_openssl)
  include(server/web/embed.cmake)
  add_executable(tracewelld server/main.c)
  target_link_libraries(tracewelld server)
  if(BUILD_TESTING)
    add_subdirectory(tests)
  endif()
endif()

include(deploy/install.cmake)
