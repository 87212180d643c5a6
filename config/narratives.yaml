# Real recordings: people who each heard one or two of the Narratives. To fetch them:
#
#   datalad clone https://datasets.datalad.org/labs/hasson/narratives data/narratives
#   cd data/narratives
#   datalad get stimuli/gentle/{pieman,tunnel} sub-00[2-9]/func/*.{tsv,json}
#   datalad get derivatives/fmriprep/sub-00[2-9]/func/*{space-MNI152NLin2009cAsym,confounds}*
#
# OpenNeuro's copy, ds002345, has neither the words' timings nor fMRIPrep's output.
title: Narratives

models:
  gpt2: {source: openai-community/gpt2, depth: 12, width: 768}

datasets:
  narratives:
    kind: narrative
    format: bids
    credit: >-
      Nastase and others (2021), "The 'Narratives' fMRI dataset for evaluating models of
      naturalistic language comprehension". CC0.
    folder: data/narratives
    task: [pieman, tunnel]
    # The events say when the audio began in each scan.
    stimuli: data/narratives/stimuli/gentle/{run}/align.json
    # fsaverage6 reads the surfaces instead. Use it for people whose scans have different voxel sizes.
    template: MNI152NLin2009cAsym
    nuisance: [trans_x, trans_y, trans_z, rot_x, rot_y, rot_z, csf, white_matter, cosine*]
    motion_threshold: 1.0
    subjects: [002, 003, 004, 005, 006, 007, 008, 009]

experiments:
  main:
    dataset: narratives
    context: [512]
    stride: 256
