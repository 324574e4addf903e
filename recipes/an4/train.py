"""Train a small recogniser on AN4, follow its SAWER by epoch, and extract its phone model.

    python train.py ../../hparams/an4.yaml --data_folder DATA

The output folder gets ``model/``, which ``asrperf --model`` takes, and ``phones.npz``.
"""

import math
import random
import shutil
import string
import sys
from pathlib import Path

import speechbrain as sb
import torch
from corpus import Corpus, spread, transcribed
from experiment import report, start
from speechbrain.dataio.batch import PaddedBatch

import speechbrain_asrperf as asrperf


class Recogniser(sb.Brain):
    def compute_forward(self, batch, stage):
        waves, lengths = batch.to(self.device).sig
        features = self.modules.features(waves, lengths)
        if stage == sb.Stage.TRAIN:
            features = self.hparams.augment(self.stretch(features))
        return self.modules.network(features)

    def stretch(self, features):
        """Imitate other speaking rates and lengths of the vocal tract."""
        shares = self.hparams.time_stretch, self.hparams.frequency_stretch
        sizes = [
            round(n * random.uniform(1 - s, 1 + s))
            for n, s in zip(features.shape[1:], shares, strict=True)
        ]
        stretched = torch.nn.functional.interpolate(features[None], sizes, mode="bilinear")[0]
        return torch.nn.functional.pad(stretched, (0, features.shape[2] - sizes[1]))

    def compute_objectives(self, log_probs, batch, stage):
        tokens, token_lengths = batch.tokens
        lengths, inference = batch.sig.lengths, self.hparams.inference
        if stage != sb.Stage.TRAIN:
            self.sawer_stats.append(batch.id, log_probs, batch.words, lengths)
            decoded = inference["decoding_function"](log_probs, lengths)
            heard = ["".join(inference["tokenizer"].decode_ndim(one)).split() for one in decoded]
            self.error_stats.append(batch.id, heard, [words.split() for words in batch.words])
        return sb.nnet.losses.ctc_loss(
            log_probs, tokens, lengths, token_lengths, inference["blank_index"]
        )

    def on_stage_start(self, stage, epoch=None):
        if stage == sb.Stage.TRAIN:  # A short warm-up, then half a cosine.
            done = (epoch - 1) / self.hparams.number_of_epochs
            rate = self.hparams.lr * min(epoch / 2, 1) * (1 + math.cos(math.pi * done)) / 2
            sb.nnet.schedulers.update_learning_rate(self.optimizer, rate)
        else:
            self.sawer_stats = self.hparams.sawer_stats()
            self.error_stats = self.hparams.error_stats()

    def on_stage_end(self, stage, stage_loss, epoch=None):
        if stage == sb.Stage.TRAIN:
            self.train_loss = stage_loss
            return
        stats = {
            "loss": stage_loss,
            "WER": self.error_stats.summarize("error_rate"),
            "SAWER": self.sawer_stats.summarize("sawer"),
        }
        self.hparams.train_logger.log_stats({"epoch": epoch}, {"loss": self.train_loss}, stats)
        self.history.append({"epoch": epoch, **stats})
        self.checkpointer.save_and_keep_only(meta=stats, min_keys=["WER"])


def batches(recordings, tokenizer, size, shuffle=False):
    """Batch utterances of like length, so that little is padding."""
    items = [
        {"id": one.id, "sig": wave, "words": text, "tokens": tokenizer.encode_sequence_torch(text)}
        for one, (wave, text) in zip(recordings, transcribed(recordings), strict=True)
    ]
    items.sort(key=lambda item: len(item["sig"]))
    groups = [items[first : first + size] for first in range(0, len(items), size)]
    return torch.utils.data.DataLoader(groups, None, shuffle, collate_fn=PaddedBatch)


def export(hparams, folder):
    """Write a folder that ``EncoderASR.from_hparams`` loads."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(Path(sys.argv[1]).with_name("an4_inference.yaml"), folder / "hyperparams.yaml")
    torch.save(hparams["inference"]["network"].state_dict(), folder / "network.ckpt")
    hparams["inference"]["tokenizer"].save(folder / "tokenizer.ckpt")


def main():
    hparams, run_opts = start()
    corpus, out = Corpus(hparams["data_folder"]), Path(hparams["output_folder"])
    fitting = corpus.speech("fit", "an4")
    held = spread(sorted({one.labels["speaker"] for one in fitting}), hparams["valid_speakers"])
    train = spread([r for r in fitting if r.labels["speaker"] not in held], hparams["utterances"])
    valid = spread([r for r in fitting if r.labels["speaker"] in held], hparams["utterances"])
    test = spread(corpus.speech("test", "an4"), hparams["utterances"])

    tokenizer = hparams["inference"]["tokenizer"]
    tokenizer.update_from_iterable(" " + string.ascii_lowercase, sequence_input=False)
    tokenizer.insert_blank(index=hparams["inference"]["blank_index"])
    tokenizer.expect_len(hparams["inference"]["outputs"])

    brain = Recogniser(
        hparams["modules"], hparams["opt_class"], hparams, run_opts, hparams["checkpointer"]
    )
    brain.history = []
    size = hparams["batch_size"]
    brain.fit(
        hparams["epoch_counter"],
        batches(train, tokenizer, size, shuffle=True),
        batches(valid, tokenizer, size),
    )
    if brain.history:
        report(hparams, "epochs", brain.history)

    hparams["checkpointer"].recover_if_possible(min_key="WER")
    export(hparams, out / "model")
    asrperf.extract(out / "phones.npz", model=out / "model", speech=transcribed(valid))
    (result,) = asrperf.measure(model=out / "model", speech=transcribed(test)).conditions
    row = {
        "WER": 100 - result.accuracy,
        "standard_error": result.standard_error,
        "words": result.words,
    }
    report(hparams, "test", [row])


if __name__ == "__main__":
    main()
