# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
NATIVE := setup.py pyproject.toml $(wildcard src/*/*)

# Whatever opens ports gets a network that has only loopback.
ISOLATED := unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user) \
	sh -c 'ip link set lo up && exec "$$@"' sh
BUILD_CHECKS := installs release-wheel pythons oldest clang no-openmp sanitize old-cpus windows arm

.PHONY: demo test combinations shapes test-distributed lint docs bench bench-accuracy bench-distributed pictures sweep foreign workflows clean $(BUILD_CHECKS)

demo: .venv/built
	$(BIN)/python examples/demo.py

# Idle threads would otherwise spin on the core that the other worker needs.
test: .venv/extra-test
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

combinations: .venv/extra-test
	COMBINATIONS=3000 OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n 2 tests/test_combinations.py

shapes: .venv/extra-test
	SHAPES=600 OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n 2 tests/test_outcome_shapes.py

test-distributed: .venv/extra-dev
	$(ISOLATED) $(BIN)/python -m pytest -q tests/distributed

lint: .venv/extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src/*/*.pyx src/*/*.pxd
	$(BIN)/mypy
	$(BIN)/python tools/coefficients.py --check

docs: .venv/extra-dev
	rm -rf docs/api build/manual
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/manual
	@echo "Open build/manual/index.html"

# lleaves needs an older llvmlite than shap does, so it has a folder of its own.
bench: .venv/extra-bench
	$(BIN)/python benchmarks/whole_fit.py
	$(BIN)/python benchmarks/kernel.py
	$(BIN)/python benchmarks/boosting.py
	$(BIN)/python benchmarks/ranges.py
	$(BIN)/python benchmarks/prediction.py
	$(BIN)/python -m pip install -qU --target .venv/lleaves --no-deps lleaves 'llvmlite<0.45'
	PYTHONPATH=.venv/lleaves $(BIN)/python benchmarks/one_request.py
	$(BIN)/python benchmarks/explanation.py
	$(BIN)/python benchmarks/scaling.py

bench-accuracy: .venv/extra-bench
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/quantiles.py
	$(BIN)/python benchmarks/shapley_distance.py

bench-distributed: .venv/extra-dev
	$(ISOLATED) $(BIN)/python benchmarks/cluster.py

pictures: .venv/extra-test
	cd docs/images && sed -n '/^```python/,/^```$$/{/^```/!p}' \
		../example.md ../how-it-works.md ../numeric.md | python -
	rm docs/images/poverty.txt

sweep: .venv/extra-test
	$(BIN)/python tools/sweep.py

foreign: .venv/extra-test
	$(BIN)/python tools/foreign/check.py

$(BUILD_CHECKS): .venv/extra-dev
	tools/check_build.sh $@

pythons oldest old-cpus: release-wheel

workflows:
	actionlint .github/workflows/*.yml

clean:
	rm -rf .venv build dist docs/api *.egg-info ordinal_native/_native/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/extra-%: .venv/built
	$(BIN)/python tools/requirements.py $* > $@.txt
	$(BIN)/python -m pip install -q -r $@.txt
	touch $@
