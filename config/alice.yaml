# Real recordings: 27 people listening to the first chapter of Alice in Wonderland, six regions each.
# The files are downloaded. To use a copy that you have, set `folder` below.
title: Alice in Wonderland

models:
  distilgpt2: {source: distilbert/distilgpt2, depth: 6, width: 768}
  distilbert: {source: distilbert/distilbert-base-uncased, depth: 6, width: 768}
  distilgpt2-untrained: {source: distilbert/distilgpt2, untrained: true, depth: 6, width: 768}

experiments:
  position: &common
    dataset: alice
    context: [4, 10, 20]
    position: [intact, removed]
    seeds: 2
    metrics: [r, r_partial, accuracy, accuracy_partial]
    split: []
  punctuation:
    <<: *common
    models: [distilgpt2, distilbert]
    position: [intact]
    punctuation: [original, padding_everything, no_punctuation]

datasets:
  alice:
    kind: narrative
    # folder: data/alice
    credit: >-
      Brennan, Stabler, Van Wagenen, Luh and Hale (2016), "Abstract linguistic structure correlates
      with temporal activity during naturalistic comprehension". CC BY 4.0.
    stimuli: https://raw.githubusercontent.com/daandouwe/Thesis/ec54039b6ac5ad7bf8c81b91768108e5be5c1ce0/brain-data/syntax-in-rnng/alice_stim_shared/DownTheRabbitHoleFinal_exp120_pad_1.TextGrid
    transcript: https://raw.githubusercontent.com/daandouwe/Thesis/ec54039b6ac5ad7bf8c81b91768108e5be5c1ce0/brain-data/syntax-in-rnng/alice/chapters/alice.1.txt
    responses: https://raw.githubusercontent.com/daandouwe/Thesis/ec54039b6ac5ad7bf8c81b91768108e5be5c1ce0/brain-data/syntax-in-rnng/alice_data_shared/10mm/s{subject}-timecourses.txt
    first_volume_at: 20
    tr: 2.0
    column_names: [LATL, RATL, LPTL, LIPL, LPreM, LIFG]
    # Subject 33 is left out: that file is constant.
    subjects: [18, 22, 23, 24, 26, 28, 30, 31, 35, 36, 37, 38, 39, 40,
               41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53]
    checksums:
      s18-timecourses.txt: sha256:12c2dfee94d656c9e3f73dcfba2e28cfa80369318deab6ea43568b1906b335f8
      s22-timecourses.txt: sha256:d58efaf42b4be5faa71b4f5f9d82fb2caed563f090224cc7ecd089249b688acf
      s23-timecourses.txt: sha256:20857b0c0364a8c31ce41ca797951a8982136faa223bc26f036ac51f440fdac8
      s24-timecourses.txt: sha256:af4f11fb7801c5ce921cbab254f86dc04fc00b4968c84c5a3780998b6f35f153
      s26-timecourses.txt: sha256:5d224b5be98d1e7e9f85513fa1d4537476a06c07ad710aa0a3dcf20e53164b66
      s28-timecourses.txt: sha256:b41075472475d8fbd1cdf57bc0b2f5dfa4f4e50631316405fe940149602f94fb
      s30-timecourses.txt: sha256:789381736590af201af6945356507d7404331a5e7bbbe15ea369e1f8f6bf5dab
      s31-timecourses.txt: sha256:5755385b5f0cce45ce67233243dbb03c366079a4a6ef5ba66b4454a35ca8ffd7
      s35-timecourses.txt: sha256:7b9db41b6c253740fff52ef36e604cbfdca553ddb92f640b9817e526723eaf34
      s36-timecourses.txt: sha256:4da33ce80863d72f3a26f37a579f44e74d15e2555a27ce05c9345f8a3141e36e
      s37-timecourses.txt: sha256:8f188106f1ac656a778d2b548ff30fd5cc9247ffbb3151a808d0985cca3fed16
      s38-timecourses.txt: sha256:85951160df6a3e9c2ec668386a3dc869ed8b119ad6c5a16bb55688388cd30c17
      s39-timecourses.txt: sha256:0859bd202d373fd03a5461613110f5177233b6f636155d6f0110565b73c0b469
      s40-timecourses.txt: sha256:5512aeeb751f8d3e19ed7695cc98ac564e6381708d36c0dc8017ce7360cd8fa8
      s41-timecourses.txt: sha256:6de0713b151422d5bfb80e72691c3451dbc5ec9bf214e7e9b8bb2b0031d8f012
      s42-timecourses.txt: sha256:c7bacb0f7462a41d7834174ca4898107ef880d7a531f048b5006b277370d43ac
      s43-timecourses.txt: sha256:cd21bcf718a33402127f63bb7dcd6058f2b13478d96b2a3e8bcea1d92e4a0703
      s44-timecourses.txt: sha256:eb5eaa6ef4c439c21fea8441cdcb7a269b36ba6f825cc44622404d5cbb530668
      s45-timecourses.txt: sha256:7f31bea4da79dff105f907e2476036aea9962fb421931ece1d4bdce7393aadbe
      s46-timecourses.txt: sha256:99b59482110ae20ba1505bddbf6de0ee55c465263173dad43e53939d42ce7d97
      s47-timecourses.txt: sha256:4eba0d95942e29074921f081b61d76091605d91fb237f21ab884a35fbb6bc8b3
      s48-timecourses.txt: sha256:921f4a7751837064d09c392be7f7ea127f98e1e2593f334478b5538bf62e28a0
      s49-timecourses.txt: sha256:13509ee9a7a58bc6c4470df7dd03cfcca7b117fb43d1b518e850c3a527902186
      s50-timecourses.txt: sha256:7866c5aab74a2a20ddf8189d0717514577f63896ab64965ba2cb8ae07d698396
      s51-timecourses.txt: sha256:841e09a0a0502c8040610170b4ff63f09581755eed8b4073e1d89719ed755433
      s52-timecourses.txt: sha256:ccc5f9b93b69abb2cffeea0f85e84ee149a2c596b6f8bc9fd64e9af6553d2bd4
      s53-timecourses.txt: sha256:b4aa64474dcb6a17184100b9e840ac3baba5aebad23f8ad5828534aad2d24b81
      DownTheRabbitHoleFinal_exp120_pad_1.TextGrid: sha256:f42484c61db089132eaa0ed633468f04709669b89bbfbc712282c1478e2bd6b3
      alice.1.txt: sha256:ab2d285cb8fed7887660c91c50ce7632c83aca9321d943d89799b369c2604975
