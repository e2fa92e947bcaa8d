#!/usr/bin/env bash
# Fuzzes the parsers under the address and undefined-behaviour sanitizers. It needs a clang++ of
# version 19 or later with libFuzzer, such as conda-forge's clangxx and compiler-rt:
#
#   ./run exec tests/fuzz/run.sh SECONDS
set -euo pipefail
cd "$(dirname "$0")/../.."
work=build/fuzz
mkdir -p $work/corpus

printf '\0\x93NUMPY\1\0\x3c\0%-60s12345678' "{'descr':'<u2','fortran_order':False,'shape':(2, 2)}" >$work/corpus/npy
printf '\1# PSF\n1;"2,5"\r\n3\t4e-1\n' >$work/corpus/table
printf '\2\x38\0\0\0\0\0\0\0%-56s1234' '{"w":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}}' >$work/corpus/safetensors
printf '\3\x80\2ccollections\nOrderedDict\nq\0)R(X\1\0\0\0wctorch\nf\n(K\1M\2\0\x86h\0]tRu.' >$work/corpus/pickle

# The instrumented parsers take the place of the library's own.
clang++ -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all \
  -Isrc -Iinclude -isystem "$CONDA_PREFIX/include" tests/fuzz/parsers.cpp src/io/{npy,table}.cpp \
  src/networks/{safetensors,pickle}.cpp src/base/text.cpp -o $work/parsers \
  -Lbuild/release/src -L"$CONDA_PREFIX/lib" -Wl,-rpath,"$PWD/build/release/src:$CONDA_PREFIX/lib" \
  -Wl,--allow-shlib-undefined -ltessera -ltorch_cpu -lc10 -lfmt -lgdal
ASAN_OPTIONS=detect_leaks=0:detect_container_overflow=0 \
  $work/parsers -max_total_time="$1" -timeout=5 -artifact_prefix=$work/ $work/corpus
