"""Train a small enhancer with and without our losses, and measure the real WER behind each.

    python train.py ../../hparams/enhancement.yaml --data_folder DATA --other_recogniser MODEL

Every epoch's model is saved as a folder that ``asrperf --denoiser`` takes, and decoded, to see
which validation figure would have picked the best. A run that is started again resumes.
"""

import copy
import shutil
import sys
from pathlib import Path

import pesq
import pystoi
import speechbrain as sb
import torch
from corpus import SPLIT, Corpus, spread, transcribed
from experiment import report, start
from mixtures import RandomCrops, fixed_set

import speechbrain_asrperf as asrperf
from speechbrain_asrperf.files import read_json, write_json

# How each validation figure picks a checkpoint.
PICKERS = {"spectral_loss": min, "stoi": max, "pesq": max, "estimate": max}


class Enhancer(sb.Brain):
    def spectrum(self, waves):
        inference = self.hparams.inference
        return inference["spectral_magnitude"](inference["compute_stft"](waves)).log1p()

    def compute_forward(self, batch, stage):
        noisy, lengths = batch.to(self.device).noisy
        features = self.spectrum(noisy)
        spectrum = features * self.modules.network(features, lengths)
        if stage == sb.Stage.TRAIN and not (self.weights["cepstral"] or self.weights["estimate"]):
            return spectrum, None
        return spectrum, self.hparams.inference["resynth"](spectrum.expm1(), noisy)

    def compute_objectives(self, predictions, batch, stage):
        (spectrum, enhanced), (clean, lengths) = predictions, batch.clean
        spectral = sb.nnet.losses.mse_loss(spectrum, self.spectrum(clean), lengths)
        if stage != sb.Stage.TRAIN:  # One utterance at a time.
            self.accuracy_stats.append(batch.id, enhanced, clean, lengths)
            pair = clean[0].numpy(force=True), enhanced[0].numpy(force=True)
            quality = pesq.pesq(16000, *pair, on_error=pesq.PesqError.RETURN_VALUES)
            self.quality.append([pystoi.stoi(*pair, 16000), max(quality, 1.0)])
            return spectral
        loss = self.weights["spectral"] * spectral
        for name, ours in (
            ("cepstral", self.hparams.cepstral_loss),
            ("estimate", self.estimate_loss),
        ):
            if self.weights[name]:
                loss = loss + self.weights[name] * ours(enhanced, clean, lengths)
        return loss

    def on_stage_start(self, stage, epoch=None):
        if stage == sb.Stage.TRAIN:
            rate = self.hparams.lr * (1 - (epoch - 1) / self.hparams.number_of_epochs)
            sb.nnet.schedulers.update_learning_rate(self.optimizer, rate)
        else:
            self.accuracy_stats, self.quality = self.hparams.accuracy_stats(text=self.text), []

    def on_stage_end(self, stage, stage_loss, epoch=None):
        if stage == sb.Stage.VALID:
            stoi, quality = torch.tensor(self.quality).mean(0).tolist()
            figures = stage_loss, stoi, quality, self.accuracy_stats.summarize("accuracy")
            stats = dict(zip(PICKERS, figures, strict=True))
            self.hparams.train_logger.log_stats(
                {"system": self.folder.name, "epoch": epoch}, valid_stats=stats
            )
            folder = self.folder.with_name(f"{self.folder.name}-{epoch}")
            folder.mkdir(exist_ok=True)
            yaml = Path(sys.argv[1]).with_name("enhancement_inference.yaml")
            shutil.copyfile(yaml, folder / "hyperparams.yaml")
            torch.save(self.modules.network.state_dict(), folder / "network.ckpt")
            write_json(folder / "validation.json", stats)


def train(hparams, run_opts, speech, noises, valid):
    """Train each system that is not trained yet, and return a row for every checkpoint."""
    out, epochs = Path(hparams["output_folder"]), range(1, hparams["number_of_epochs"] + 1)
    network, rows = hparams["modules"]["network"], []
    for module in network.modules():  # The YAML built the network before any seed was set.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()
    first_weights = copy.deepcopy(network.state_dict())
    for system, weights in hparams["systems"].items():
        if not (out / f"{system}-{epochs[-1]}" / "validation.json").exists():
            network.load_state_dict(first_weights)
            brain = Enhancer(hparams["modules"], hparams["opt_class"], hparams, run_opts)
            brain.weights, brain.folder = weights, out / system
            brain.text = [item["text"] for item in valid]
            brain.estimate_loss = hparams["estimate_loss"](text=brain.text)
            brain.fit(
                epochs,
                _loader(RandomCrops(speech, noises, hparams), hparams["batch_size"]),
                _loader(valid, 1),
            )
        folders = [out / f"{system}-{epoch}" for epoch in epochs]
        rows += [
            {"system": system, "model": f.name, **read_json(f / "validation.json")} for f in folders
        ]
    return rows


def _loader(items, size):
    return torch.utils.data.DataLoader(items, size, collate_fn=sb.dataio.batch.PaddedBatch)


def word_error_rates(hparams, name, items, models, **recogniser):
    """Decode a fixed set behind each model folder, and behind none. Decoded rows are kept."""
    out = Path(hparams["output_folder"])
    result = asrperf.measure(
        clean=[(item["clean"], item["text"]) for item in items],
        noisy=[item["noisy"] for item in items],
        denoiser=["none", *(str(out / model) for model in models)],
        out=out / f"rows-{name}.csv",
        **recogniser,
    )
    return {condition.denoiser: condition for condition in result.conditions}


def main():
    hparams, run_opts = start()
    sb.utils.seed_everything(hparams["seed"])
    corpus, snrs = Corpus(hparams["data_folder"]), hparams["snrs"]
    an4 = corpus.speech("fit", "an4")
    held = spread(sorted({one.labels["speaker"] for one in an4}), hparams["valid_speakers"])
    fitting = [
        r for r in corpus.speech("fit", *hparams["train_sets"]) if r.labels["speaker"] not in held
    ]
    noises = [corpus.noise(n) for n in SPLIT["noises"]["fit"] if n not in hparams["valid_noises"]]
    judged = [r for r in an4 if r.labels["speaker"] in held]
    judged_noises = [corpus.noise(name) for name in hparams["valid_noises"]]
    valid = fixed_set(transcribed(spread(judged, hparams["valid_utterances"])), judged_noises, snrs)
    rows = train(
        hparams, run_opts, transcribed(spread(fitting, hparams["utterances"])), noises, valid
    )

    if (side := hparams["judged_on"]) == "test":
        judged, judged_noises = (
            corpus.speech(side, "an4"),
            [*map(corpus.noise, SPLIT["noises"][side])],
        )
    test = fixed_set(transcribed(spread(judged, hparams["test_utterances"])), judged_noises, snrs)
    models = [row["model"] for row in rows]
    real = word_error_rates(
        hparams, side, test, models, model=hparams["recogniser"], lm=hparams["lm"]
    )
    for row in rows:
        row["WER"] = 100 - real[row["model"]].accuracy
    report(hparams, "checkpoints", rows)

    picks = []
    for among in (*hparams["systems"], "all"):
        rivals = [row for row in rows if among in (row["system"], "all")]
        picked = {
            name: best(rivals, key=lambda row, name=name: row[name])["WER"]
            for name, best in PICKERS.items()
        }
        picks.append({"among": among, **picked, "best": min(row["WER"] for row in rivals)})
    report(hparams, "picks", picks)

    last = list({row["system"]: row["model"] for row in rows}.values())
    results = {"": {model: real[model] for model in ("none", *last)}}
    if hparams["other_recogniser"]:
        sentences = spread(
            corpus.speech(side, "librispeech_test_clean"), hparams["other_utterances"]
        )
        other = fixed_set(transcribed(sentences), judged_noises, [snr - 5 for snr in snrs])
        results["other_"] = word_error_rates(
            hparams, f"other-{side}", other, last, model=hparams["other_recogniser"]
        )
    summary = [{"model": model} for model in results[""]]
    for prefix, measured in results.items():
        for row in summary:
            one = measured[row["model"]]
            row |= {
                f"{prefix}WER": 100 - one.accuracy,
                f"{prefix}standard_error": one.standard_error,
                f"{prefix}words": one.words,
            }
    report(hparams, "systems", summary)


if __name__ == "__main__":
    main()
