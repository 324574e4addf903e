# Choose a language model by acoustic perplexity, and confirm the choice by decoding.
seed: 1
data_folder: !PLACEHOLDER
output_folder: results/language_model

model: pocketsphinx/en-us # Or a SpeechBrain CTC model.
speech_set: librispeech_test_clean
# A trigram is built from each of these texts. They are all from the test side of the split.
texts: ["novels:13033-33056", wikipedia, assistant_queries]
vocabulary_size: 20000
more_models: [] # Files that exist already.

quick: False
quick_overrides: {utterances: 2, vocabulary_size: 500, texts: ["novels:13033-15000", "wikipedia:1-300"]}

utterances: 80 # That are decoded. The transcripts of the others are the text to rank on.
