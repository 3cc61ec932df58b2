# Each target installs what it needs first. docs/development.md describes them.
BIN := .venv/bin
INPUT = $(BIN)/python -m tests.support.inputs
PATCH := build/zstd-1.6.0.patch

.PHONY: demo quick test lint matrix fuzz campaign record compare benchmark kernel-macros lock

demo:
	@.ci/setup demo
	@$(INPUT) upstream linux-mainline >/dev/null
	$(BIN)/freeze import --upstream "$$($(INPUT) upstream)" --tag v1.6.0 \
		--kernel "$$($(INPUT) linux-mainline)" -o $(PATCH)
	$(BIN)/freeze verify --kernel "$$($(INPUT) linux-mainline)" --patch $(PATCH) \
		--config modules --config callers
	@echo "The patch is $(PATCH)"

quick:
	@.ci/setup quick
	$(BIN)/pytest -q -n auto @tests/quick.txt

test:
	@.ci/setup test
	$(BIN)/pytest -q -n auto --dist loadfile

lint:
	@.ci/setup test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

matrix:
	@.ci/setup matrix
	$(BIN)/pytest -v -m matrix

fuzz:
	@.ci/setup test
	FREEZE_FUZZ=long $(BIN)/pytest -q -n auto tests/properties

campaign:
	@.ci/setup test
	$(BIN)/python -m tests.campaign

record compare:
	@.ci/setup test
	$(BIN)/python -m tests.recorded $@ build/recorded --real

benchmark:
	@.ci/setup demo
	$(BIN)/python -m tests.benchmark

kernel-macros:
	@.ci/setup test
	$(BIN)/python -m tests.judge.kernel_macros

lock:
	@.ci/setup demo
	$(BIN)/uv pip compile -q pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o requirements.lock
