# The demo: real models, text written for this project, and SIMULATED responses.
# Each dataset's signal is planted from one layer, which the results should recover.
title: brainalign demo (simulated responses)

models:
  distilgpt2: {source: distilbert/distilgpt2, depth: 6, width: 768}
  distilbert: {source: distilbert/distilbert-base-uncased, depth: 6, width: 768}

datasets:
  passages:
    kind: sentences
    format: simulated
    stimuli: "{brainalign}/config/demo/sentences.tsv"
    subjects: [a, b, c]
    planted: {model: distilgpt2, layer: 4}
  story:
    kind: narrative
    format: simulated
    stimuli: "{brainalign}/config/demo/story.tsv"
    tr: 2.0
    subjects: [a, b, c]
    planted: {model: distilbert, layer: 2, context: 10}

experiments:
  reading:
    dataset: passages
    position: [intact, removed]
    punctuation: [original, no_punctuation]
    split: []
  listening:
    dataset: story
    context: [4, 10]
    punctuation: [original, padding_everything]
    metrics: [r, r_partial, accuracy, accuracy_partial]
    split: []
  job-per-cell:
    dataset: passages
    models: [distilgpt2]
    layers: [2, 4]
    metrics: [r, r_partial, cka]
    split: [subject, layer]
