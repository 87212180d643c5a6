# The claims of the two papers, in the form of a study's `claims` key.
position_matters:
  family: &first sentence paper
  text: Layers predict better with position than without
  expect: positive
  where: {layer: mean}
  minus: [{position: removed}]
position_matters_for_heads:
  family: *first
  text: Heads predict better with position than without
  expect: positive
  where: {layer: mean, unit: head}
  minus: [{position: removed}]
position_matters_more_for_decoders:
  family: *first
  text: Position matters more for decoders than for encoders
  expect: positive
  where: {layer: mean}
  plus: [{class: decoder}, {class: encoder, position: removed}]
  minus: [{class: decoder, position: removed}, {class: encoder}]
decoders_beat_encoders:
  family: *first
  text: Decoders beat encoders
  expect: positive
  plus: [{class: decoder}]
  minus: [{class: encoder}]
deeper_is_better:
  family: *first
  text: The later half of the layers fits better than the earlier half
  expect: positive
  plus: [{layer: late}]
  minus: [{layer: early}]
attention_adds_little:
  family: *first
  text: Attention weights score near zero
  expect: zero
  where: {layer: mean, unit: attention}
attention_below_heads:
  family: *first
  text: Attention weights predict less than the heads' outputs
  expect: positive
  where: {layer: mean}
  plus: [{unit: head}]
  minus: [{unit: attention}]
position_survives_pca:
  family: *first
  text: Position still matters after PCA of the responses
  expect: positive
  metric: r_pca
  where: {layer: mean}
  minus: [{position: removed}]
decoders_survive_pca:
  family: *first
  text: Decoders still beat encoders after PCA of the responses
  expect: positive
  metric: r_pca
  plus: [{class: decoder}]
  minus: [{class: encoder}]
depth_survives_pca:
  family: *first
  text: Later layers still fit better after PCA of the responses
  expect: positive
  metric: r_pca
  plus: [{layer: late}]
  minus: [{layer: early}]
pca_helps_without_position:
  family: *first
  text: PCA raises the scores without position
  expect: positive
  where: {layer: mean, position: removed}
  plus: [{metric: r_pca}]
  minus: [{metric: r}]
pca_idle_with_position:
  family: *first
  text: PCA leaves the scores with position unchanged
  expect: zero
  where: {layer: mean}
  plus: [{metric: r_pca}]
  minus: [{metric: r}]
cka_agrees:
  family: *first
  text: Scores rise with CKA
  expect: positive
  where: {trend: cka, position: [intact, removed]}
gw_agrees:
  family: *first
  text: Scores fall with the Gromov-Wasserstein distance
  expect: negative
  where: {trend: gw, position: [intact, removed]}
cka_needs_position:
  family: *first
  text: CKA falls towards its null without position
  expect: positive
  metric: cka_excess
  where: {layer: mean, context: mean}
  minus: [{position: removed}]
gw_needs_position:
  family: *first
  text: The Gromov-Wasserstein cost of the true pairing rises towards its null without position
  expect: positive
  metric: gw_pairing_excess
  where: {layer: mean, context: mean}
  minus: [{position: removed}]
protein_near_zero:
  family: *first
  text: Protein models score near zero
  expect: zero
  where: {class: protein}
language_beats_protein:
  family: *first
  text: Even the weakest language model beats the protein models
  expect: positive
  plus: [{among_models: weakest}]
  minus: [{class: protein}]

roberta_beats_bert:
  family: &second punctuation paper
  text: RoBERTa beats BERT
  expect: positive
  metric: accuracy
  plus: [{architecture: roberta}]
  minus: [{architecture: bert}]
distilbert_beats_bert:
  family: *second
  text: DistilBERT beats BERT
  expect: positive
  metric: accuracy
  plus: [{architecture: distilbert}]
  minus: [{architecture: bert}]
albert_does_not_beat_bert:
  family: *second
  text: ALBERT does not beat BERT
  expect: not_positive
  metric: accuracy
  plus: [{architecture: albert}]
  minus: [{architecture: bert}]
electra_does_not_beat_bert:
  family: *second
  text: ELECTRA does not beat BERT
  expect: not_positive
  metric: accuracy
  plus: [{architecture: electra}]
  minus: [{architecture: bert}]
rises_to_ten_words:
  family: *second
  text: Scores rise from the shortest context to 10 words
  expect: positive
  metric: accuracy
  where: {layer: mean}
  plus: [{context: 10}]
  minus: [{context: shortest}]
falls_after_ten_words:
  family: *second
  text: Scores fall from 10 words to the longest context
  expect: positive
  metric: accuracy
  where: {layer: mean}
  plus: [{context: 10}]
  minus: [{context: longest}]
punctuation_helps_later_layers:
  family: *second
  text: Removing punctuation helps BERT's later layers
  expect: positive
  metric: accuracy
  where: {architecture: bert, layer: late, context: mean}
  plus: [{punctuation: altered}]
  minus: [{}]
punctuation_slows_the_fall:
  family: *second
  text: Removing punctuation slows BERT's fall after 10 words
  expect: positive
  metric: accuracy
  where: {architecture: bert, layer: mean}
  plus: [{context: 10}, {context: longest, punctuation: altered}]
  minus: [{context: longest}, {context: 10, punctuation: altered}]
