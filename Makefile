# Every target does its own set-up. The variables are described in docs/training.md.

PYTHON ?= python3
VENV := .venv
RADIOMORPH := $(VENV)/bin/radiomorph

# Only the command line sets these: a cluster's shell often has its own DATA or WORK.
$(foreach name,DATA WORK ENGINE GPUS PRECISION LMDB TORCHRUN PRESET EPOCHS IMAGES_PER_CLASS SEED \
	HOLDOUT VALIDATION OUTPUT FOLDS RAW SCHEDULE EXTRA,$(eval $(name) :=))

# $(call option,flag,VARIABLE) gives --flag='value' if VARIABLE is set, with a leading ~ expanded.
quoted = '$(subst ','\'',$(1))'
at_home = $(if $(filter ~/%,$(firstword $(1))),$(subst ~/,$(HOME)/,$(1)),$(1))
option = $(if $(value $(2)),--$(1)=$(call quoted,$(call at_home,$(value $(2)))))

SAMPLE = $(call option,data,DATA) $(call option,work,WORK)
MACHINE = $(call option,engine,ENGINE) $(call option,gpus,GPUS) $(call option,precision,PRECISION) \
	$(call option,torchrun,TORCHRUN) $(if $(filter-out 0 no,$(LMDB)),--lmdb)
RECIPE = $(call option,preset,PRESET) $(call option,epochs,EPOCHS) $(call option,seed,SEED) \
	$(call option,images-per-class,IMAGES_PER_CLASS) $(call option,holdout,HOLDOUT)
SOLVER = $(if $(filter torch,$(ENGINE)),$(VENV)/.has-torch,caffe)

.PHONY: demo setup caffe train-all train cross-validate check-caffe reproduce bench test lint

demo: setup
	@$(RADIOMORPH) demo

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "radiomorph needs Python 3.14 or later. Name one, as in: make PYTHON=python3.14")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	@touch $@

# One of the extras in pyproject.toml.
$(VENV)/.has-%: $(VENV)/.installed
	$(VENV)/bin/python -m pip install --quiet --editable '.[$*]'
	@touch $@

caffe: $(VENV)/.has-caffe
	@$(RADIOMORPH) install-caffe

train-all: $(SOLVER)
	@$(RADIOMORPH) train-all $(SAMPLE) $(MACHINE) $(RECIPE) \
		$(call option,validation,VALIDATION) $(call option,output,OUTPUT)

train: $(VENV)/.has-torch
	@$(RADIOMORPH) train $(SAMPLE) $(MACHINE) $(RECIPE) \
		$(foreach path,$(EXTRA),--extra-data=$(call quoted,$(call at_home,$(path)))) \
		$(call option,validation,VALIDATION) $(call option,output,OUTPUT)

cross-validate: $(SOLVER)
	@$(RADIOMORPH) cross-validate $(SAMPLE) $(MACHINE) $(RECIPE) \
		$(call option,folds,FOLDS) $(call option,raw,RAW)

check-caffe: caffe
	@$(RADIOMORPH) check-caffe $(call option,gpus,GPUS)

reproduce: $(if $(filter caffe,$(ENGINE)),caffe,$(VENV)/.has-torch)
	@$(RADIOMORPH) reproduce $(SAMPLE) $(MACHINE) \
		$(call option,raw,RAW) $(call option,schedule,SCHEDULE)

bench: caffe $(VENV)/.has-bench $(VENV)/.has-torch
	@for name in cutouts prediction databases training_rate survey_scale service; do \
		echo "== $$name"; $(VENV)/bin/python benchmarks/$$name.py $(if $(DATA),$(call quoted,$(DATA))) || exit; done

# The private Caffe exists for Linux on x86-64 only. Elsewhere its tests skip.
test: $(VENV)/.has-dev $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),caffe)
	$(VENV)/bin/python -m pytest

lint: $(VENV)/.has-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
