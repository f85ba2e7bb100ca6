# go-nvml's header calls functions that it also marks as deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

# The commit is stamped in where there is one.
VCS := $(if $(shell git rev-parse HEAD 2>/dev/null),true,false)

.PHONY: build run test lint bench

build:
	go build -trimpath -buildvcs=$(VCS) -ldflags='-s -w' -o bin/appliance ./appliance

# Tests this machine. RUN takes further flags, such as RUN='--suite order.yaml'.
run: build
	bin/appliance run --offline --bundle out.tgz --force $(RUN)

test:
	@test/run-tests.sh

lint:
	golangci-lint run
	CGO_ENABLED=0 GOOS=darwin go build ./...
	CGO_ENABLED=0 GOOS=windows go build ./...
	git ls-files '*.sh' .ci/run | xargs shellcheck
	git ls-files '*.py' | xargs mypy --strict --ignore-missing-imports --cache-dir=/dev/null
	for program in native/*/main.cu; do \
		nvcc -std=c++17 -Inative -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror -c "$$program" -o /dev/null || exit; \
	done

bench:
	go test -run '^$$' -bench . -timeout 30m ./...
