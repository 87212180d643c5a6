# Real recordings: people listening to The Little Prince in English, in nine sections. To fetch them:
#
#   datalad clone https://github.com/OpenNeuroDatasets/ds003643.git data/little_prince
#   datalad get data/little_prince/annotation/EN data/little_prince/derivatives/sub-EN05{7,8,9}
title: The Little Prince

models:
  gpt2: {source: openai-community/gpt2, depth: 12, width: 768}

datasets:
  little_prince:
    kind: narrative
    credit: >-
      Li and others (2022), "Le Petit Prince multilingual naturalistic fMRI corpus". CC0.
    stimuli: data/little_prince/annotation/EN/lppEN_section{run}.TextGrid
    # Run numbers differ between people, so their order names the section.
    responses: data/little_prince/derivatives/sub-{subject}/func/sub-{subject}_task-lppEN_run-{order}_space-MNIColin27_desc-preproc_bold.nii.gz
    # The dataset has no masks. Without one of your own, every voxel that varies is scored.
    # mask: data/grey_matter.nii.gz
    tr: 2.0
    subjects: [EN057, EN058, EN059]

experiments:
  main:
    dataset: little_prince
    context: [512]
    stride: 256
