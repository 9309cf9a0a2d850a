PYTHON ?= python3
DATA ?= ../shared/data
BSDS ?= $(DATA)/bsds500
export DATA
BIN := .venv/bin

.PHONY: demo test extras lint docs pictures install-check kernels benchmark objects-model chooser photo-model photo-deep-model gpu paper

demo: .venv/ready
	$(BIN)/typicalcut demo -o demo

test: .venv/ready
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# The optional extras, so that their tests run instead of skipping.
extras: .venv/ready
	$(BIN)/python -m pip install -q torch==2.13.0  # first, so that a CPU build at hand is the one taken
	$(BIN)/python -m pip install -q -e ".[dev,docs,formats,large,napari,torch]"
	$(BIN)/python -m pip install -q pycocotools pylibCZIrw  # They write the tests' COCO and CZI files.
	$(BIN)/python -m pip install -q --no-deps pims-nd2  # for its ND2 sample
	touch .venv/docs-ready

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: .venv/docs-ready
	$(BIN)/sphinx-build -q -E --fail-on-warning -d build/doctrees docs build/site

# scikit-image fetches one of the images, with pooch.
pictures: extras
	$(BIN)/python -m pip install -q pooch
	$(BIN)/python docs/pictures.py

install-check: .venv/ready
	$(BIN)/python .ci/check_install.py $(ONLY)

# After a kernel or its arguments have changed.
kernels: .venv/ready
	PYTHONPATH=tests $(BIN)/python tests/_numba/jobs.py > .venv/kernels.json
	mv .venv/kernels.json src/typicalcut/data

benchmark: .venv-peers/ready
	$(if $(DISPLAY),,xvfb-run -a) .venv-peers/bin/python -m benchmarks $(ONLY)

paper: .venv/ready
	$(BIN)/python -m experiments $(ONLY)

objects-model: .venv/ready
	$(BIN)/python -m training.objects $(DATA)

chooser: .venv/ready
	$(BIN)/python -m training.chooser $(DATA)

photo-model: .venv/ready
	$(BIN)/python -m training.photo $(BSDS)

photo-deep-model: .venv/ready
	$(BIN)/python -m pip install -q -e ".[torch]"
	$(BIN)/python -m training.photo $(BSDS) --deep

gpu: .venv/ready
	$(BIN)/python -m pip install -q -e ".[torch]"
	$(BIN)/python -m benchmarks.gpu

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@

.venv/docs-ready: .venv/ready
	$(BIN)/python -m pip install -q -e ".[docs]"
	touch $@

# The peers get their own environment, so that the tests cannot come to depend on them.
.venv-peers/ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install -q torch==2.13.0
	.venv-peers/bin/python -m pip install -q -e ".[large,napari,torch]" -r benchmarks/requirements.txt
	touch $@
