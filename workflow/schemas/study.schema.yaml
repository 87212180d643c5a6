# Every key of a study file. config/README.md explains them.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
required: [models, datasets, experiments]

$defs:
  text: &text {type: string, minLength: 1}
  name: &name {type: string, minLength: 1, maxLength: 60}
  names: &names {type: array, items: *name, minItems: 1, uniqueItems: true}
  texts: &texts {type: array, items: *text, uniqueItems: true}
  count: &count {type: integer, minimum: 1}
  index: &index {type: integer, minimum: 0}
  positive: &positive {type: number, exclusiveMinimum: 0}
  pooling: &pooling {enum: [mean, cls, last_token, last_word]}
  positions: &positions
    {type: array, items: {enum: [intact, removed, shuffled]}, minItems: 1, uniqueItems: true}

properties:
  title: {<<: *text, default: brainalign study}
  seed: {<<: *index, default: 0}
  device: {enum: [auto, cpu], default: auto}
  batch_tokens: *count

  models:
    type: object
    minProperties: 1
    propertyNames: *name
    additionalProperties:
      type: [object, string]
      additionalProperties: false
      properties:
        source: *text
        features: *text
        revision: *text
        untrained: {type: boolean, default: false}
        trust_remote_code: {type: boolean, default: false}
        depth: *count
        width: *count

  punctuation:
    type: object
    default: {}
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        pad: {<<: *texts, default: []}
        unk: {<<: *texts, default: []}
        remove: {<<: *texts, default: []}
        remove_other_punctuation: {type: boolean, default: false}
        keep_inside_words: {<<: *texts, default: []}

  datasets:
    type: object
    minProperties: 1
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      required: [kind, subjects]
      properties:
        kind: {enum: [sentences, narrative]}
        format:
          enum: [files, bids, pereira, brainscore, harry_potter, harry_potter_cmu, simulated]
          default: files
        subjects: *names
        simulated: {type: boolean, default: false}
        credit: *text
        stimuli: *text
        text_column: *text
        group_column: *text
        transcript: *text
        tier: *text
        silences: *texts
        first_volume_at: {type: number}
        tr: {type: number, minimum: 0.05, maximum: 30}
        responses: *text
        response_ids: *text
        column_names: *names
        run_volumes: {type: array, items: *count, minItems: 1}
        coordinates: *text
        neighbours: *text
        mask: *text
        atlas: *text
        atlas_labels: *text
        space: {enum: [native, mni]}
        folder: *text
        url: *text
        checksums:
          type: object
          additionalProperties: {type: string, pattern: "^(md5|sha1|sha256):[0-9a-fA-F]+$"}
        sentence_set: {type: integer, enum: [243, 384]}
        atlas_name: *text
        smoothing: {type: number, minimum: 0}
        derivatives: *text
        task: *names
        template: *text
        nuisance: *texts
        planted:
          type: object
          additionalProperties: false
          required: [model, layer]
          properties:
            model: *name
            layer: *index
            context: {<<: *count, default: 10}
            targets: {<<: *count, maximum: 100000, default: 216}
            noise: {type: number, minimum: 0, default: 1.0}

  experiments:
    type: object
    minProperties: 1
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      required: [dataset]
      properties:
        dataset: *name
        models: *names
        layers:
          {type: [array, string], pattern: ^all$, items: *index, minItems: 1, uniqueItems: true,
           default: all}
        position: {<<: *positions, default: [intact]}
        punctuation: {<<: *names, default: [original]}
        context: {type: array, items: {<<: *count, maximum: 10000}, minItems: 1, uniqueItems: true}
        seeds: {<<: *count, maximum: 100, default: 1}
        units:
          {type: array, items: {enum: [layer, head, attention]}, minItems: 1, uniqueItems: true,
           default: [layer]}
        split: {type: array, items: {enum: [subject, layer]}, uniqueItems: true, default: [subject]}
        passage_context: {type: boolean}
        pooling:
          type: [object, string]
          pattern: ^(mean|cls|last_token|last_word)$
          additionalProperties: false
          required: [encoder, decoder]
          properties: {encoder: *pooling, decoder: *pooling}
        mask_pad: {type: boolean, default: true}
        protein_input: {enum: [letters, raw], default: letters}
        max_unknown_share: {type: number, minimum: 0, maximum: 1, default: 0.2}
        precision: {enum: [float32, float16, bfloat16], default: float32}
        components: {type: [integer, string], pattern: ^none$, minimum: 1}
        resampling: {enum: [mean, lanczos]}
        delays:
          {type: [array, string], pattern: ^auto$, items: {<<: *index, maximum: 100}, minItems: 1,
           uniqueItems: true}
        trim: {type: [array, string], pattern: ^auto$, items: *index, minItems: 2, maxItems: 2}
        fold_by: {enum: [auto, given, group, run, contiguous, shuffled], default: auto}
        folds: {type: integer, minimum: 2}
        inner_folds: {type: [integer, string], pattern: ^auto$, minimum: 2}
        gap: {type: number, minimum: 0, maximum: 600}
        alphas: {type: array, items: {<<: *positive, maximum: 1.0e+12}, minItems: 1, maxItems: 100,
                 uniqueItems: true}
        penalty_per: {enum: [subject, voxel]}
        confounds: {<<: *texts, default: []}
        confound_model: {enum: [flexible, linear], default: flexible}
        regions: {<<: *texts, minItems: 1}
        top_share: {<<: *positive, maximum: 1, default: 1.0}
        metrics:
          type: array
          minItems: 1
          uniqueItems: true
          default: [r, r_partial]
          items:
            enum: [r, r_partial, brain_score, fisher_log10_p, r_pca, r_pca_partial, r_components,
                   accuracy, accuracy_partial, cka, gw]
        ceiling:
          {type: [number, string], pattern: ^(between|within|none)$, exclusiveMinimum: 0,
           maximum: 1, default: between}
        baselines: {type: boolean, default: true}
        response_pca:
          type: object
          default: {}
          additionalProperties: false
          properties:
            components: {<<: *count, default: 50}
            voxels: {enum: [selected, all], default: selected}
        searchlight:
          type: object
          default: {}
          additionalProperties: false
          properties:
            draws: {<<: *count, maximum: 100000, default: 1000}
            chunk: {<<: *count, default: 20}
            sampling: {enum: [consecutive, scattered], default: consecutive}
            radius: {<<: *positive, default: 6.0}
        geometry:
          type: object
          default: {}
          additionalProperties: false
          properties:
            models: *names
            permutations: {type: integer, minimum: 19, maximum: 100000, default: 999}
            rdm: {enum: [centred, zscore_then_pca, pca_then_zscore], default: centred}
            rdm_components: {<<: *count, default: 50}
            gw_starts: {type: integer, minimum: 2, maximum: 100, default: 4}

  statistics:
    type: object
    default: {}
    additionalProperties: false
    properties:
      resamples: {type: integer, minimum: 200, maximum: 100000, default: 2000}
      level: {<<: *positive, maximum: 0.5, default: 0.05}
      margin: *positive

  claims:
    type: object
    default: {}
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      required: [text, expect]
      properties:
        text: *text
        family: {<<: *name, default: own claims}
        expect: {enum: [positive, negative, zero, not_positive]}
        metric: {enum: &claim_metrics [r, r_pca, accuracy, cka_excess, gw_pairing_excess], default: r}
        margin: *positive
        where: &selection
          type: object
          additionalProperties: false
          properties:
            model: *names
            class:
              type: array
              minItems: 1
              items: {enum: [encoder, decoder, protein, untrained, features, baseline]}
            architecture: *names
            position: *positions
            punctuation: *names
            unit: {enum: [layer, head, attention]}
            layer: {type: [integer, string], pattern: ^(best|mean|early|late)$, minimum: 0}
            context: {type: [integer, string], pattern: ^(best|mean|shortest|longest)$, minimum: 1}
            among_models: {enum: [mean, weakest]}
            metric: {enum: *claim_metrics}
            trend: {enum: [cka, gw]}
        plus: {type: array, items: *selection, minItems: 1, default: [{}]}
        minus: {type: array, items: *selection, default: []}
