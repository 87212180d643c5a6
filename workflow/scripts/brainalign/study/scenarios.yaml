# The built-in punctuation scenarios, in the form of a study's `punctuation` key.
original: {}
removing_fixation: {unk: ["+"]}
padding_fixation: {pad: ["+"]}
padding_all: {pad: ["--", "–", "—", "…", "..."]}
padding_everything: {pad: ["--", "–", "—", "…", "...", ".", "?"]}
no_punctuation:
  remove: ["--", "...", "+", "`"]
  remove_other_punctuation: true
  keep_inside_words: ["'", "’", "-", ".", ","]
