# Every target does its own set-up. ARGS goes to the target's main command, as in
#   make test ARGS="-k store"
# and PYTHON names the interpreter from which .venv is made.
BIN := .venv/bin
WITH_TOOLS := PATH="$(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$$PATH"

.PHONY: demo test lint test-hardware bundle gpu-report examples accuracy causes silent-passes change-points startup venv tools

demo: venv
	$(BIN)/python scripts/run_example.py project $(ARGS)

# Tests often wait for a process, so one more of them runs than there are cores. Without bytecode,
# each process would compile all that it imports.
test: lint tools
	$(WITH_TOOLS) PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --dist worksteal \
		--numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 4 $(ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-hardware: venv
	$(WITH_TOOLS) $(BIN)/python -m pytest -m hardware -p tests.hardware.no_empty_pass $(ARGS)

bundle: venv
	$(BIN)/python scripts/bundle.py $(ARGS)

# This one has no network, so it takes torch from PYTHON, and all else from `make bundle`.
gpu-report:
	@scripts/gpu_report.sh $(ARGS)

examples: venv
	@scripts/install_venv.sh examples
	build/venvs/examples/bin/python scripts/run_example.py mlx_training distilgpt2 $(ARGS)

accuracy: venv
	@scripts/install_venv.sh accuracy
	build/venvs/accuracy/bin/python -m benchmarks.accuracy $(ARGS)

causes: venv
	$(BIN)/python -m benchmarks.causes $(ARGS)

silent-passes: venv
	$(BIN)/python -m benchmarks.silent_passes $(ARGS)

change-points: venv
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/otava \
		--requirement requirements/change_points.txt
	PYTHONPATH=build/otava $(BIN)/python -m benchmarks.change_points $(SAMPLES) $(ARGS)

startup: venv
	$(BIN)/python benchmarks/startup.py $(ARGS)

venv:
	@scripts/install_venv.sh development
	@# An editable install has no bytecode, and under PYTHONDONTWRITEBYTECODE would never get any.
	@$(BIN)/python -m compileall -q src

tools: venv
	@scripts/install_tools.sh
