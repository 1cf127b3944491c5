# blasoff_layer(<folder> SOURCES <file>... [USES <target>...] [PRIVATELY <target>...])
#
# Makes the folder a static library, blasoff_<name>. Its headers are reached as "<name>/x.h" through a link
# that only its users have on their include path, so a wrong dependency fails to build.
function(blasoff_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;PRIVATELY")
  get_filename_component(folder ${folder} ABSOLUTE)
  get_filename_component(name ${folder} NAME)
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${folder} ${include_root}/${name} SYMBOLIC)

  if(NOT layer_SOURCES)
    add_library(blasoff_${name} INTERFACE)
    target_include_directories(blasoff_${name} INTERFACE ${include_root})
    return()
  endif()
  list(TRANSFORM layer_SOURCES PREPEND ${folder}/)
  add_library(blasoff_${name} STATIC ${layer_SOURCES})
  target_include_directories(blasoff_${name} PUBLIC ${include_root})
  target_link_libraries(blasoff_${name} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATELY})
  # A square root that sets errno would need libm.
  target_compile_options(blasoff_${name} PRIVATE -fno-math-errno -ffunction-sections -fdata-sections -fvisibility=hidden)
endfunction()
