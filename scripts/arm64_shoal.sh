#!/bin/sh
# Runs the program that `make arm64` built, under qemu-user.
build=$(dirname "$0")/../build/arm64
exec qemu-aarch64 -L "$build/sysroot" "$build/shoal" "$@"
