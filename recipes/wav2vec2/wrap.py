"""Make a SpeechBrain ``EncoderASR`` folder of facebook/wav2vec2-base-960h.

python wrap.py FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from speechbrain.dataio.encoder import CTCTextEncoder

SOURCE = "facebook/wav2vec2-base-960h"
HPARAMS = Path(__file__).resolve().parents[2] / "hparams" / "wav2vec2.yaml"


def wrap(folder: Path) -> Path:
    with safe_open(hf_hub_download(SOURCE, "model.safetensors"), "pt") as weights:
        head = {name: weights.get_tensor(f"lm_head.{name}") for name in ("weight", "bias")}
    vocabulary = json.loads(Path(hf_hub_download(SOURCE, "vocab.json")).read_text())
    tokenizer = CTCTextEncoder()
    labels = sorted(vocabulary, key=vocabulary.get)
    tokenizer.update_from_iterable(
        [label.replace("|", " ") for label in labels], sequence_input=False
    )
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(head, folder / "head.ckpt")
    tokenizer.save(folder / "tokenizer.ckpt")
    shutil.copyfile(HPARAMS, folder / "hyperparams.yaml")
    return folder


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    wrap(Path(sys.argv[1]))
