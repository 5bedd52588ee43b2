# Builds the page into the server: each file of this folder that has a media type, and the API's
# description, becomes a row of assets[], which assets.h declares.
set(media_type.html "text/html; charset=utf-8")
set(media_type.css "text/css; charset=utf-8")
set(media_type.js "text/javascript; charset=utf-8")
set(media_type.json "application/json")
set(media_type.svg "image/svg+xml")

file(GLOB page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/* ${PROJECT_SOURCE_DIR}/docs/openapi.json)
list(FILTER page_files EXCLUDE REGEX "(tsconfig|eslintrc)\\.json$")
set(asset_rows "")
foreach(path ${page_files})
  cmake_path(GET path FILENAME name)
  cmake_path(GET path EXTENSION extension)
  if(DEFINED media_type${extension})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(SIZE ${path} size)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND asset_rows "{\"${name}\", \"${media_type${extension}}\", \"${bytes}\", ${size}},\n")
  endif()
endforeach()

file(CONFIGURE OUTPUT assets.c @ONLY CONTENT [[
#include "server/web/assets.h"
const struct asset assets[] = {@asset_rows@ {0}};
]])
target_sources(server PRIVATE ${PROJECT_BINARY_DIR}/assets.c)
