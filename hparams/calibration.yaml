# Calibrate the estimator for your own recogniser, and check it on unseen speakers and noises.
seed: 1
data_folder: !PLACEHOLDER
output_folder: results/calibration

model: results/an4/model # A SpeechBrain folder or hub name, or a Sphinx folder.
speech_set: an4
# The task. With both null, the model decodes with its own open vocabulary.
lm: !ref <data_folder>/lm/an4.lm
words: null

quick: False
quick_overrides: {utterances: 3, conditions: {fit: 4, test: 1}}

utterances: 100 # In each condition.
conditions: {fit: 30, test: 20}
snrs: [null, 0, 5, 10, 15, 20, 25, 30]
denoisers: [none, none, wiener, mmse, subtraction]
# For a model that was trained on the fitting side: the speakers that it did not train on. The AN4
# recipe leaves out this many. null takes all.
fit_speakers: 6
