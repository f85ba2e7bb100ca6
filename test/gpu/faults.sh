#!/usr/bin/env bash
# Shows on a real GPU that the programs of native/ catch one flipped bit, are clean under
# compute-sanitizer, and give a message and no figure where they cannot measure.
# Needs nvcc, compute-sanitizer and an idle GPU. usage: faults.sh
set -euo pipefail
work=$(mktemp -d)
other=
trap '[ -z "$other" ] || kill "$other"; rm -rf "$work"' EXIT
build=$(dirname "$0")/build.sh
"$build" "$work/flip" -DPLANT_BIT_FLIP &
flip=$!
"$build" "$work/element" -DPLANT_WRONG_ELEMENT -DPLANT_ABSENT_SM &
element=$!
"$build" "$work/plain" -lineinfo
wait "$flip"
wait "$element"
cd "$work"
failed=0

# expect WHAT CODE PATTERN COMMAND... wants that exit code and a line that matches. Code 2 allows no figure.
expect() {
	local what=$1 wanted=$2 pattern=$3 code=0
	shift 3
	"$@" >out 2>&1 || code=$?
	if [ "$code" = "$wanted" ] && grep -Eq "$pattern" out && ! { [ "$code" = 2 ] && grep -q '"seconds"' out; }; then
		echo "ok    $what: $(grep -Eo -m1 "$pattern" out)"
	else
		echo "WRONG $what: exit $code"
		tail -n 15 out
		failed=1
	fi
}

quick=(--warmup 0 --seconds 0.01)
small=(--m 512 --n 256 --k 384 "${quick[@]}")
for type in fp64 fp32 tf32 fp16 bf16 fp8 int8; do
	expect "one bit of a $type product" 1 '"wrong":1,' flip/gemm --types "$type" "${small[@]}"
	expect "a $type element against the reference" 1 '"wrong":1,' element/gemm --types "$type" "${small[@]}"
done
expect "the soak's first product" 1 '"wrong":1,' element/soak
expect "one bit in the soak" 1 '"wrong_products":1,"wrong":1' flip/soak --seconds 0.5
expect "one bit of a memory word" 1 '"bad_word".*' flip/memory --tests pattern
expect "one bit of the solution" 1 '"residual":[^,]*' flip/linpack --n 4096

sm=17
for unit in tensor fp32 fp64 integer shared; do
	expect "one bit of one SM's $unit" 1 "\"unit\":\"$unit\",\"sm\":$((sm++)),\"wrong_rounds\":1," flip/sm --seconds 0
done
located='"wrong_sm".*"sm":17.*'
expect "the SM after a wrong product" 1 "$located" flip/gemm --types bf16 "${small[@]}"
expect "the SM after a wrong soak" 1 "$located" flip/soak --seconds 0.5
expect "the SM after a wrong solution" 1 "$located" flip/linpack --n 4096
expect "an SM that does no work" 2 'did not reach every SM' element/sm --seconds 0

expect "a sweep" 0 '"end"' plain/gemm --types fp16 --transposes nn,nt,tt --accumulators fp32,fp16 --m 272 --n 1040 --k 4112 "${quick[@]}"
expect "a fixed algorithm that does not exist" 2 'has no algorithm.*' plain/gemm --types bf16 --fix bf16=512x512x512/9999.1.1.1.0.0.0.0.0
for n in 1 63 1000; do
	expect "a system of $n equations" 0 '"residual":[^,]*' plain/linpack --n "$n" --block 64 --strip 2
done

for tool in memcheck initcheck racecheck synccheck; do
	clean=(compute-sanitizer --tool "$tool" --error-exitcode 9)
	# These two look at our own kernels only.
	[ "$tool" = memcheck ] || [ "$tool" = initcheck ] || clean+=(--kernel-name 'regex=(reference|compare|digest|rows|moves|read|words|vote)_kernel')
	# racecheck itself crashes in cuBLASLt's 16-bit kernels on Hopper.
	types=fp64,bf16 soak=fp16
	[ "$tool" != memcheck ] || types=all
	[ "$tool" != racecheck ] || types=fp64,fp32 soak=fp32
	summary='SUMMARY: 0 .*'
	expect "$tool memory" 0 "$summary" "${clean[@]}" plain/memory --size 1048576 --pattern-size 1048576 --seconds 0.01
	expect "$tool sm" 0 "$summary" "${clean[@]}" plain/sm --seconds 0
	expect "$tool linpack" 0 "$summary" "${clean[@]}" plain/linpack --n 200 --block 64 --strip 2
	expect "$tool soak" 0 "$summary" "${clean[@]}" plain/soak --type "$soak" --side 256 --seconds 0.05
	expect "$tool gemm" 0 "$summary" "${clean[@]}" plain/gemm --types "$types" --m 144 --n 80 --k 96 "${quick[@]}"
done

# beside LINE COMMAND... starts another user of the GPU, and waits until it prints that line.
beside() {
	local line=$1
	shift
	"$@" >other.out &
	other=$!
	until grep -q "$line" other.out; do
		kill -0 "$other"
		sleep 0.1
	done
}

# The soak takes nine tenths of the memory, and keeps it while it is stopped.
beside progress plain/soak --seconds 600 --interval 0.1
for program in gemm memory linpack sm soak; do
	expect "$program on a busy GPU" 2 'the GPU is busy[^"]*' "plain/$program"
done
kill -STOP "$other"
little='too little GPU memory[^"]*'
expect "gemm with too little memory" 2 "$little" plain/gemm --types fp64 --m 65536 --n 65536
expect "memory with too little memory" 2 "$little" plain/memory --tests pattern
expect "linpack with too little memory" 2 "$little" plain/linpack
expect "soak with too little memory" 2 "$little" plain/soak
kill -CONT "$other"
exit "$failed"
