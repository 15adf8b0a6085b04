# conda env create -f environment.yml && conda activate radiomorph
#
# Prediction needs no Caffe. Caffe itself cannot join this environment, as its conda builds stop at
# Python 3.8. To train with it, set CAFFE_ROOT to your own build, or run `radiomorph install-caffe`,
# which puts conda-forge's CPU build in an environment of its own.
name: radiomorph
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.14
  - pip
  - pip:
      - --editable .[caffe]
