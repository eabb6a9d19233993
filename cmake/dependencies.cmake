# Finds the system's libraries, or names the packages that are missing. Sets SHOAL_LIBRARIES and SHOAL_MODULES.

# Each is a pkg-config module and the Debian package that has it.
set(wanted
  snappy:libsnappy-dev libzstd:libzstd-dev liblz4:liblz4-dev libdeflate:libdeflate-dev libbrotlidec:libbrotli-dev
  libbrotlienc:libbrotli-dev json-c:libjson-c-dev libxxhash:libxxhash-dev libutf8proc:libutf8proc-dev
  libpcre2-8:libpcre2-dev libcrypto:libssl-dev libcurl:libcurl4-openssl-dev expat:libexpat1-dev
  zlib:zlib1g-dev libedit:libedit-dev)

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
set(missing "")
if(NOT PkgConfig_FOUND)
  list(APPEND missing pkg-config)
endif()
foreach(entry IN LISTS wanted)
  string(REPLACE ":" ";" entry ${entry})
  list(GET entry 0 module)
  list(GET entry 1 package)
  list(APPEND SHOAL_MODULES ${module})
  execute_process(COMMAND "${PKG_CONFIG_EXECUTABLE}" --exists ${module} RESULT_VARIABLE is_absent)
  if(is_absent)
    list(APPEND missing ${package})
  endif()
endforeach()
find_library(ROARING_LIBRARY roaring)
if(NOT ROARING_LIBRARY)
  list(APPEND missing libroaring-dev)
endif()
find_library(CSV_LIBRARY csv)
if(NOT CSV_LIBRARY)
  list(APPEND missing libcsv-dev)
endif()
if(missing)
  list(REMOVE_DUPLICATES missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Shoal needs libraries that are not installed. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${missing}\nElsewhere, install those packages' equivalents.")
endif()

pkg_check_modules(EDIT REQUIRED QUIET IMPORTED_TARGET libedit) # for the program alone
list(REMOVE_ITEM SHOAL_MODULES libedit)
pkg_check_modules(DEPS REQUIRED QUIET IMPORTED_TARGET ${SHOAL_MODULES})
set(SHOAL_LIBRARIES PkgConfig::DEPS ${ROARING_LIBRARY} ${CSV_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

# See src/store/remote/libcurl.h.
add_link_options(LINKER:--as-needed)
if(SKBUILD)
  add_compile_definitions(SHOAL_LINKS_CURL)
endif()
if(SHOAL_BUNDLED_DATA)
  add_compile_definitions(SHOAL_BUNDLED)
endif()
