PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := "$(BIN)/pip" install --disable-pip-version-check --constraint constraints.txt --editable
# The tests start hundreds of processes, each of which would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := .ci/unprivileged "$(BIN)/pytest"
IN_PARALLEL := OMP_NUM_THREADS=1 $(PYTEST) --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run play test test-all test-release tools system-packages lint install

# Pass options as: make run ARGS="--profile smoke"
run: install
	"$(BIN)/wantofight" run $(ARGS)

play: install
	"$(BIN)/wantofight" play $(ARGS)

install: .venv/.installed

test: CHOSEN := not slow and not release
test-all: CHOSEN := not release
test-release: CHOSEN := release
test test-all test-release: tools
ifdef ARGS
	$(PYTEST) $(ARGS)
else
	$(IN_PARALLEL) -m "$(CHOSEN)"
endif

tools: .venv/.developing system-packages

# Node.js from another source has its own npm, with which Debian's conflicts.
system-packages:
	.ci/packages cc65 chromium firefox-esr g++ libgl1-mesa-dri retroarch xvfb
	command -v npm >/dev/null || .ci/packages npm

# mypy names a package after its folder, so it reads the root through a link called wantofight.
lint: .venv/.developing
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports"
	mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/wantofight
	cd .venv/typing && "$(BIN)/mypy" --config-file ../../pyproject.toml -p wantofight

.venv/.installed: $(wildcard requirements/*.txt) pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

# The tests hold our LPIPS to the reference, which would otherwise bring torchvision with it. Most of the installed
# modules are never imported, so compiling is left to Python.
.venv/.developing: $(wildcard requirements/*.txt) pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[boxing,dev,s3]' --no-compile
	"$(BIN)/pip" install --disable-pip-version-check --no-deps lpips==0.1.4
	touch $@ .venv/.installed

# Under Wine, and not part of .ci/run. It needs micromamba too.
.PHONY: test-windows
test-windows: .venv/.developing
	.ci/packages g++-mingw-w64-x86-64-win32 wine wine64 xauth xvfb
	PYTHON="$(BIN)/python" .ci/windows/test $(ARGS)
