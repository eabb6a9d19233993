# The linker sends the library's calls of these functions to those in inject.c.
set(WRAPPED budget_take budget_free malloc calloc strdup strndup
  open opendir readdir fstatat pread write pwrite fsync mkdir link symlink rename remove)
list(TRANSFORM WRAPPED PREPEND LINKER:--wrap=)
foreach(program sweep pause)
  add_executable(${program} ${program}.c inject.c)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${program} PRIVATE shoal_internal ${SHOAL_LIBRARIES})
  target_link_options(${program} PRIVATE ${WRAPPED})
endforeach()
