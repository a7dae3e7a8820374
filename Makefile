PYTHON ?= python3
BIN := .venv/bin
CMAKE_OPTIONS := -G Ninja -DCMAKE_BUILD_TYPE=Release -DAOTC_WARNINGS_AS_ERRORS=ON
RUNTIME_FILES := $(shell find runtime -type f -not -path '*/__pycache__/*')

.PHONY: setup system arm64 swiftshader demo test lint bench generated gpu-kit

setup: .venv/runtime.stamp

system:
	@tools/install-system-packages.sh

.venv/compiler.stamp: pyproject.toml | system
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/runtime.stamp: .venv/compiler.stamp $(RUNTIME_FILES)
	$(BIN)/pip install --quiet --no-build-isolation --no-deps --config-settings build-dir=$(CURDIR)/build/runtime \
		--config-settings cmake.define.AOTC_WARNINGS_AS_ERRORS=ON ./runtime
	touch $@

demo: setup
	$(BIN)/aotc build samples/particles/kernels.yaml -o build/sim
	PYTHONPATH=build/sim $(BIN)/python samples/particles/run.py build/particles.png
	cmake -S samples/particles -B build/particles -DBUNDLE=$(CURDIR)/build/sim $(CMAKE_OPTIONS) --log-level=WARNING
	cmake --build build/particles
	build/particles/particles

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(shell find aotc benchmarks runtime samples tests -name '*.[ch]pp' -o -name '*.[ch]' -o -name '*.cuh')

# arm64 lavapipe, for the test that runs a cross-compiled program under qemu.
arm64: system
	@[ "$$(uname -m)" = aarch64 ] || ! grep -q '^ID=debian' /etc/os-release || tools/unpack-arm64-vulkan.sh build/arm64

# The second Vulkan driver, for the tests marked `every_driver`.
swiftshader: system
	@tools/unpack-swiftshader.sh build/swiftshader

test: lint .venv/torch.stamp arm64 swiftshader
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

# For the autograd tests, which are skipped on a machine that torch has no wheel for.
.venv/torch.stamp: .venv/compiler.stamp
	-$(BIN)/pip install --quiet torch==2.13.0 && touch $@

# ONLY names the groups to run, as in `make bench ONLY="launch blur"`.
bench: setup .venv/peers.stamp
	@tools/install-system-packages.sh glslang-tools libx11-6
	$(BIN)/python -m benchmarks $(ONLY)

# A peer that has no wheel for this machine shows as "not run". slangtorch is here for its slangc alone, and stays
# out of the `peers` list because it would bring torch.
.venv/peers.stamp: .venv/compiler.stamp
	-$(BIN)/pip install --quiet --no-deps --only-binary :all: slangtorch==1.3.22; slangc=$$?; \
		$(BIN)/pip install --quiet --editable '.[peers]' && test $$slangc = 0 && touch $@

# The conformance suite and the CUDA benchmarks, packed to run offline on a machine with a GPU.
gpu-kit: setup swiftshader
	$(BIN)/python tools/gpu_kit.py

# The schemas and the runtime's own kernels.
generated: .venv/compiler.stamp
	$(BIN)/python tools/generate.py
