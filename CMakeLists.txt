cmake_minimum_required(VERSION 3.18)
project(shoal VERSION 0.2.0 LANGUAGES C)

option(SHOAL_WERROR "Treat warnings as errors" OFF)
option(SHOAL_TESTS "Build the unit tests (needs cmocka)" OFF)
option(SHOAL_PYTHON "Build the Python package (needs Python's headers)" OFF)
option(SHOAL_ASSERTIONS "Check invariants, as the sanitized builds always do" OFF)
set(SHOAL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE SHOAL_VERSION_TEXT="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes)
# Results must not depend on the processor. Elsewhere char may be unsigned, and a * b + c would be rounded only once.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-fsigned-char -ffp-contract=off)
endif()
if(SHOAL_WERROR)
  add_compile_options(-Werror)
endif()
if(SHOAL_ASSERTIONS OR SHOAL_SANITIZE)
  add_compile_definitions(SHOAL_ASSERTIONS)
endif()
if(SHOAL_SANITIZE)
  add_compile_definitions(SHOAL_SANITIZED)
  add_compile_options(-fsanitize=${SHOAL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHOAL_SANITIZE})
endif()

include(cmake/dependencies.cmake)

# The health page is compiled in, as a list of bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/maintenance/health/page.html)
file(READ src/maintenance/health/page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT generated/health_page.inc CONTENT "${page}\n")

file(GLOB_RECURSE LIBRARY_SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER LIBRARY_SOURCES EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(shoal_objects OBJECT ${LIBRARY_SOURCES})
target_include_directories(shoal_objects PRIVATE include src ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(shoal_objects PRIVATE ${SHOAL_LIBRARIES})

add_library(shoal_shared SHARED $<TARGET_OBJECTS:shoal_objects>)
target_link_libraries(shoal_shared PRIVATE ${SHOAL_LIBRARIES})
# A release never breaks a program that was built against an earlier one, so the soname stays.
set_target_properties(shoal_shared PROPERTIES VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} SOVERSION 1)

# An archive hides no symbol. So the one for others is a single object in which all but shoal_* are made local,
# and the program and the unit tests link to a plain one.
add_custom_command(OUTPUT shoal.o
  COMMAND ${CMAKE_LINKER} -r -o shoal.o $<TARGET_OBJECTS:shoal_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden shoal.o
  DEPENDS shoal_objects $<TARGET_OBJECTS:shoal_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(shoal_static STATIC shoal.o)
set_target_properties(shoal_shared shoal_static PROPERTIES OUTPUT_NAME shoal LINKER_LANGUAGE C)

add_library(shoal_internal STATIC $<TARGET_OBJECTS:shoal_objects>)
target_include_directories(shoal_internal PUBLIC include)
target_link_libraries(shoal_internal PRIVATE ${SHOAL_LIBRARIES})

# The program is a client like any other: of the library's headers it can reach only include/shoal.h.
file(GLOB PROGRAM_SOURCES CONFIGURE_DEPENDS src/cli/*.c)
add_executable(shoal ${PROGRAM_SOURCES})
target_link_libraries(shoal PRIVATE shoal_internal PkgConfig::DEPS PkgConfig::EDIT Threads::Threads)

if(SHOAL_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  install(TARGETS shoal DESTINATION "${SKBUILD_SCRIPTS_DIR}")
else()
  include(cmake/install.cmake)
endif()

if(SHOAL_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(SHOAL_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(tests/faults)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/stores)
  add_executable(floor bench/floor.c)
  target_include_directories(floor PRIVATE src)
  target_link_libraries(floor PRIVATE shoal_internal)
  # The benchmark compiles these itself. They are named here so that clang-tidy knows their flags.
  add_library(bench_census OBJECT EXCLUDE_FROM_ALL bench/census.c bench/known.c)
endif()
