# Each target works alone on a fresh clone.
BIN := .venv/bin
UV := $(or $(shell command -v uv),.uv/bin/uv)
# cuBLAS is large, so it is installed only where there is a GPU, or with GPU=1 (on a login node).
GPU ?= $(if $(shell command -v nvidia-smi),1)

# PyTorch is large too, so it is installed only for these targets, or with PYTORCH=1.
# PRETRAINED=1 adds what converts a pretrained model.
test rehearsal lint bench: PYTORCH := 1
test bench: PRETRAINED := 1

.PHONY: setup demo test unit rehearsal lint envs faults bench rulegraph

# Each job is a new process, and would compile its imports again where Python may not cache them.
setup: | $(UV)
	$(UV) sync --locked --compile-bytecode --inexact --extra workflow $(if $(GPU),--extra gpu) \
		$(if $(PYTORCH),--extra pytorch) $(if $(PRETRAINED),--extra pretrained)
	@$(BIN)/python -m compileall -q workflow/backforth

.uv/bin/uv:
	python3 -m pip install --quiet --target .uv uv

demo: setup
	$(BIN)/backforth demo results/demo/table1.tsv --quiet rules
	$(BIN)/backforth demo --quiet rules
	@echo "results/demo/table1.tsv, from generated data:"
	@expand -t 10,27,34,41,48,55,62 results/demo/table1.tsv

# One more worker than cores, since tests wait for SLURM, browsers and shared fixtures.
test: setup
	$(BIN)/pytest -n $$(($$(nproc) + 1)) --dist loadfile

unit: setup
	$(BIN)/pytest -n auto tests/unit

rehearsal: setup
	$(BIN)/pytest -m rehearsal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/mypy
	$(BIN)/lint-imports

envs: setup
	$(BIN)/python envs/from_lock.py $(UV) > envs/backforth.yaml
	$(BIN)/python envs/from_lock.py $(UV) --extra=pytorch --extra=pretrained > envs/pytorch.yaml
	$(UV) pip compile envs/comet.in --universal --python-version 3.11 --no-annotate --no-header \
		--no-config --quiet > envs/comet.txt

faults: setup
	$(BIN)/python benchmarks/faults.py work/faults

# docs/performance.md says what DATA holds. ONLY names some of the benchmarks.
DATA ?= ../shared/data
bench: setup
	$(BIN)/python benchmarks/speed/run.py $(DATA) $(ONLY)

# In an empty directory, since finished jobs are absent from Snakemake's graphs. Needs Graphviz.
rulegraph: setup
	cd $$(mktemp -d) && $(CURDIR)/$(BIN)/backforth run results/table1.tsv --rulegraph \
		| dot -Tsvg -Grankdir=LR -Nfontsize=16 -Granksep=0.25 > $(CURDIR)/docs/rulegraph.svg
