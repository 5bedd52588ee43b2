# Builds the page into the server: each file of this folder that has a media type, and the API's
# description, becomes a row of assets[], which assets.h declares.
set(media_type.html "text/html; charset=utf-8")
set(media_type.css "text/css; charset=utf-8")
set(media_type.js "text/javascript; charset=utf-8")
set(media_type.json "application/json")
set(media_type.svg "image/svg+xml")

file(GLOB page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/* ${PROJECT_SOURCE_DIR}/docs/openapi.json)
list(FILTER page_files EXCLUDE REGEX "(tsconfig|eslintrc|package)\\.json$")
foreach(path ${page_files})
  cmake_path(GET path FILENAME name)
  cmake_path(GET path EXTENSION extension)
  if(DEFINED media_type${extension})
    string(MAKE_C_IDENTIFIER ${name} bytes)
    string(APPEND asset_bytes "static const unsigned char ${bytes}[] = {\n#embed \"${path}\"\n};\n")
    string(APPEND asset_rows "{\"${name}\", \"${media_type${extension}}\", ${bytes}, sizeof ${bytes}},\n")
  endif()
endforeach()

file(CONFIGURE OUTPUT assets.c @ONLY CONTENT [[
#include "server/web/assets.h"
@asset_bytes@
const struct asset assets[] = {@asset_rows@ {}};
]])
target_sources(server PRIVATE ${PROJECT_BINARY_DIR}/assets.c)
