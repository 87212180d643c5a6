# Lamprou, Pollick and Moshfeghi, "Aligning Brain Activity with Advanced Transformer Models:
# Exploring the Role of Punctuation in Semantic Processing". See docs/punctuation-paper.md.
title: Harry Potter (Wehbe et al. 2014)

models:
  bert: {source: google-bert/bert-base-uncased, depth: 12, width: 768}
  roberta: {source: FacebookAI/roberta-base, depth: 12, width: 768}
  distilbert: {source: distilbert/distilbert-base-uncased, depth: 6, width: 768}
  albert: {source: albert/albert-base-v2, depth: 12, width: 768}
  electra: {source: google/electra-base-discriminator, depth: 12, width: 768}

datasets:
  harry_potter:
    kind: narrative
    # The preprocessed release, which you download by hand; docs/data.md says where.
    # For CMU's release, which downloads itself: format harry_potter_cmu, no folder, subjects 1 to 8.
    format: harry_potter
    folder: data/harry_potter
    subjects: [F, H, I, J, K, L, M, N]
    credit: Wehbe et al. (2014), as preprocessed by Toneva and Wehbe (2019).

experiments:
  punctuation:
    dataset: harry_potter
    context: [4, 5, 10, 15, 20, 25, 30, 35, 40]
    punctuation: [original, removing_fixation, padding_fixation, padding_all, padding_everything]
    components: 10
    delays: [1, 2, 3, 4]
    trim: [20, 15]
    metrics: [r, r_partial, accuracy, accuracy_partial]
