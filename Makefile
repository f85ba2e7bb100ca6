# go-nvml's header calls functions that it also marks as deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

# One set of flags for every target, so that they share Go's build cache. The tags keep cgo out of net and
# os/user, so most packages compile only once for the host's gcc, the release's gcc and the static build.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -tags=netgo,osusergo

# Where `make dist-tools` puts the release's compilers and nfpm.
export APPLIANCE_DIST_TOOLS ?= $(HOME)/.cache/appliance-dist-tools

# What `make dist` builds.
TARGETS := linux/amd64 linux/arm64 \
	auditor/linux/amd64 auditor/linux/arm64 auditor/darwin/amd64 auditor/darwin/arm64 auditor/windows/amd64

# The commit is stamped in where there is one.
VCS := $(if $(shell git rev-parse HEAD 2>/dev/null),true,false)

# mypy reads the types of its PyTorch.
APPLIANCE_PYTORCH ?= /opt/appliance-ci/pytorch/bin/python3

.PHONY: build run test race lint bench dist dist-tools

build:
	go build -buildvcs=$(VCS) -ldflags='-s -w' -o bin/appliance ./appliance

# Tests this machine. RUN takes further flags, such as RUN='--suite order.yaml'.
run: build
	bin/appliance run --offline --bundle out.tgz --force $(RUN)

# QUICK=1 leaves out the tests that are slow, or need more than Go.
test:
	@test/run-tests.sh $(if $(QUICK),quick)

# The packages whose goroutines share memory.
race:
	go test -race -short -vet=off ./api/... ./internal/app ./internal/run/... ./internal/cluster/... ./internal/engine/... \
		./internal/collect/probe ./internal/mpilaunch ./test/frozen

# Nothing runs the macOS build, so it is not optimised. The release's test reuses the Windows one.
lint:
	golangci-lint run
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' -o /dev/null ./appliance
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./appliance
	git ls-files '*.sh' .ci/run | xargs shellcheck
	git ls-files '*.py' | xargs mypy --python-executable $(APPLIANCE_PYTORCH) --cache-dir=/dev/null
	git ls-files '*.py' | xargs ruff check --no-cache
	for program in native/*/main.cu; do \
		nvcc -std=c++17 -Inative -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror -c "$$program" -o /dev/null || exit; \
	done

bench:
	go test -run '^$$' -bench . -timeout 30m ./...

dist:
	@packaging/dist.sh $(TARGETS)

dist-tools:
	packaging/tools.sh
