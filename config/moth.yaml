# Real recordings: three people listening to 84 stories from The Moth. To fetch them:
#
#   datalad clone https://github.com/OpenNeuroDatasets/ds003020.git data/moth
#   datalad get data/moth/derivative/TextGrids data/moth/derivative/preprocessed_data/UTS0{1,2,3}
#
# To fetch less, get some of the stories and list them as `runs`.
title: The Moth stories

models:
  gpt2: {source: openai-community/gpt2, depth: 12, width: 768}
  frequency: {frequency: en}
  surprisal: {surprisal: gpt2}
  static: {embeddings: gpt2}

datasets:
  moth:
    kind: narrative
    credit: >-
      LeBel, Wagner, Jain, Adhikari-Desai, Gupta, Morgenthal, Tang, Xu and Huth (2023), "A natural
      language fMRI dataset for voxelwise encoding models". CC0.
    stimuli: data/moth/derivative/TextGrids/{run}.TextGrid
    responses: data/moth/derivative/preprocessed_data/{subject}/{run}.hf5
    # runs: [avatar, legacy, life, wheretheressmoke]
    # The responses have been trimmed, so that they begin 10 s into the audio.
    first_volume_at: 10
    tr: 2.0
    subjects: [UTS01, UTS02, UTS03]

experiments:
  main:
    dataset: moth
    models: [gpt2]
    test_runs: [wheretheressmoke]
    context: [512]
    stride: 256
    # Adding `static` gives a stronger control, and makes scoring several times slower.
    controls: [frequency, surprisal]
    metrics: [r, r_partial, r_joint, r_gain, brain_score]
    # From the single repeats in the test story's file. If your copy has only their mean, use `between`.
    ceiling: within
    split: [subject, layer]
