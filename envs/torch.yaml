# Extraction and ridge. conda takes a CUDA build of pytorch where it sees a driver.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - accelerate
  - h5py=3.16
  - numba=0.68
  - numpy=2.5
  - protobuf
  - pydantic=2
  - pytorch=2.13
  - pyyaml=6
  - scipy=1.18
  - sentencepiece=0.2
  - tqdm=4
  - transformers=5.17
