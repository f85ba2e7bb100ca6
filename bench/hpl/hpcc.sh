#!/bin/sh
# Runs one rank of hpcc as if it were xhpl. Only rank 0 touches files.
set -eu

if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then
  ln -s /proc/self/fd/1 hpccoutf.txt

  # hpcc's other tests cannot be turned off, and would take longer than HPL.
  # It reads its input once to size them, and again when it comes to HPL. So
  # the first reading gets a small problem from a pipe, whose name has by then
  # passed to the real input.
  mkfifo hpccinf.txt
  # shellcheck disable=SC2094 # The pipe is open before its name is taken.
  { mv HPL.dat hpccinf.txt && cat small.dat; } >hpccinf.txt &
fi
exec hpcc
