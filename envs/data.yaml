# Downloads, readers, splits and designs.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - beautifulsoup4=4
  - h5py=3.16
  - huggingface_hub=1.32
  - nibabel=5.4
  - nilearn=0.14
  - numpy=2.5
  - openpyxl=3.1
  - pandas=3.0
  - pooch=1.9
  - pydantic=2
  - pyyaml=6
  - scipy=1.18
  - tqdm=4
  - wordfreq=3.1
