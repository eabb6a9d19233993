# Builds for glibc 2.28, with what scripts/wheel_toolchain.sh has gathered in build/manylinux.
get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../build/manylinux" ABSOLUTE)
set(CMAKE_C_COMPILER "${root}/compiler/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_PREFIX_PATH "${root}/usr")
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${root}")
set(ENV{PKG_CONFIG_LIBDIR} "${root}/usr/lib/pkgconfig")
set(ENV{PKG_CONFIG_PATH} "")
set(SHOAL_BUNDLED_DATA "${root}/data")

# What is linked in of the C++ library stays hidden from the process's own copy.
set(flags "-static-libgcc -Wl,--exclude-libs,ALL,--gc-sections,-rpath-link,\"${root}/usr/lib\"")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${flags}")
set(CMAKE_MODULE_LINKER_FLAGS_INIT "${flags}")
