# "Neural Correlates of Language Models Are Specific to Human Language", by the paper's method and
# by the default one. docs/sentence-paper.md explains each difference.
title: Sentences (Pereira et al. 2018)

models:
  albert-base-v2: {source: albert/albert-base-v2, depth: 12, width: 768}
  albert-large-v2: {source: albert/albert-large-v2, depth: 24, width: 1024}
  albert-xxlarge-v2: {source: albert/albert-xxlarge-v2, depth: 12, width: 4096}
  bert-base-uncased: {source: google-bert/bert-base-uncased, depth: 12, width: 768}
  bert-large-uncased: {source: google-bert/bert-large-uncased, depth: 24, width: 1024}
  distilbert-base-uncased: {source: distilbert/distilbert-base-uncased, depth: 6, width: 768}
  xlm-roberta-base: {source: FacebookAI/xlm-roberta-base, depth: 12, width: 768}
  xlm-roberta-large: {source: FacebookAI/xlm-roberta-large, depth: 24, width: 1024}
  gpt-neo-125m: {source: EleutherAI/gpt-neo-125m, depth: 12, width: 768}
  gpt-neo-1.3B: {source: EleutherAI/gpt-neo-1.3B, depth: 24, width: 2048}
  opt-1.3b: {source: facebook/opt-1.3b, depth: 24, width: 2048}
  opt-2.7b: {source: facebook/opt-2.7b, depth: 32, width: 2560}
  gpt2: {source: openai-community/gpt2, depth: 12, width: 768}
  gpt2-medium: {source: openai-community/gpt2-medium, depth: 24, width: 1024}
  gpt2-large: {source: openai-community/gpt2-large, depth: 36, width: 1280}
  gpt2-xl: {source: openai-community/gpt2-xl, depth: 48, width: 1600}
  esm2_t30_150M_UR50D: {source: facebook/esm2_t30_150M_UR50D, depth: 30, width: 640}
  esm2_t33_650M_UR50D: {source: facebook/esm2_t33_650M_UR50D, depth: 33, width: 1280}
  prot_bert: {source: Rostlab/prot_bert, depth: 30, width: 1024}

datasets:
  pereira:
    kind: sentences
    format: pereira
    # folder: data/pereira    # holding P01.tar or P01/, and so on; otherwise 6 × 4 GB are downloaded
    sentence_set: 243
    subjects: [P01, M02, M03, M04, M07, M15]
    credit: >-
      Pereira et al. (2018), "Toward a universal decoder of linguistic meaning from brain activation".

experiments:
  default: &default
    dataset: pereira
    position: [intact, removed]
    units: [layer, head, attention]
    regions:
      - Frontal_Inf_Oper_L
      - Frontal_Inf_Oper_R
      - Frontal_Inf_Tri_L
      - Frontal_Inf_Tri_R
      - Frontal_Inf_Orb_L
      - Frontal_Inf_Orb_R
      - Frontal_Mid_L
      - Temporal_Sup_L
      - Temporal_Sup_R
      - Temporal_Pole_Sup_L
      - Temporal_Pole_Mid_L
      - Angular_R
    metrics: [r, r_partial, r_pca, r_pca_partial, cka, gw]
    # The paper takes opt-2.7b, its best model. Without this line, every model is measured.
    geometry: {models: [opt-2.7b]}
    split: []
  paper:
    <<: *default
    fold_by: shuffled
    alphas: [0.2]
    pooling: {encoder: cls, decoder: mean}
    protein_input: raw
    top_share: 0.1
    ceiling: 0.32
    response_pca: {components: 50, voxels: all}
    metrics: [r, r_partial, brain_score, fisher_log10_p, r_pca, r_pca_partial, r_components, cka, gw]
    geometry: {models: [opt-2.7b], rdm: pca_then_zscore}
