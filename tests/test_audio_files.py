"""Audio and manifests, as users save them."""

import shutil
import subprocess

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
import torchaudio

from speechbrain_asrperf import InputError, estimate
from speechbrain_asrperf.audio import io, mixing
from speechbrain_asrperf.audio.io import Clip, read_audio, resample
from speechbrain_asrperf.audio.manifest import read_manifest, read_recordings
from speechbrain_asrperf.tables import read_table, write_table
from tests.conftest import INPUTS, noisy, write, write_lines

BAD_MANIFESTS = {
    "duplicate_id.csv": "'utt1' is repeated",
    "missing_audio.csv": "'utt2' is missing: no such file 'noisy/utt9.wav'",
    "no_header.csv": "has no header",
}
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
GOOD_MANIFESTS = sorted(
    {path.name for path in (INPUTS / "manifest").iterdir()} - BAD_MANIFESTS.keys()
)


@pytest.fixture
def folder(tmp_path, sentences):
    for number, seconds in enumerate((1.5, 2.25, 1.0), 1):
        wave = sentences[number][0][: int(16000 * seconds)]
        write(tmp_path / "clean" / f"utt{number}.wav", wave)
        write(tmp_path / "noisy" / f"utt{number}.wav", noisy(wave))
    shutil.copytree(INPUTS / "manifest", tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.parametrize("name", GOOD_MANIFESTS)
def test_manifest_quirks_change_nothing(name, folder):
    recordings = read_manifest(folder / name, data_root=folder)

    assert [(r.id, r.clean, r.noisy) for r in recordings] == [
        (key, Clip(folder / "clean" / f"{key}.wav"), Clip(folder / "noisy" / f"{key}.wav"))
        for key in ("utt1", "utt2", "utt3")
    ]
    typed = {"dollar_in_transcript.csv": "$5", "braces_in_transcript.json": "{NOISE}"}
    assert typed.get(name, "the cat sat") in " ".join(r.text for r in recordings)


@pytest.mark.parametrize(
    ("name", "cause"),
    [*BAD_MANIFESTS.items(), ("data_root.csv", "data_root"), ("data_root.json", "data_root")],
)
def test_bad_manifests(name, cause, folder):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_manifest(folder / name)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_librispeech_folder_has_its_transcripts(end, tmp_path, sentences):
    for name in ("a/7/1-7-0", "a/7/1-7-1", "b/7/1-7-0", "b/7/extra"):
        write(tmp_path / f"{name}.flac", sentences[0][0], subtype="PCM_16")
    for name, lines in {"a": ["1-7-0 THE CAT", "", "1-7-1 DON'T"], "b": ["1-7-0 A DOG"]}.items():
        (tmp_path / name / "7/1-7.trans.txt").write_bytes(f"\ufeff{end.join(lines)}{end}".encode())
    (tmp_path / "a/7/._1-7.trans.txt").write_bytes(b"\0\5\26\7\xff")

    assert [one.text for one in read_recordings(tmp_path)] == ["THE CAT", "DON'T", "A DOG", None]
    write_lines(tmp_path / "b/7/1-7.trans.txt", ["1-7-0 A DOG", "1-7-0 A CAT"])
    with pytest.raises(InputError, match=r"1-7\.trans\.txt.*1-7-0.*repeated"):
        read_recordings(tmp_path)


def test_start_and_stop_count_samples(folder):
    manifest = write_lines(folder / "cut.csv", ["ID,wav,start,stop", "a,clean/utt1.wav,100,900"])
    assert torch.equal(
        read_audio(read_manifest(manifest)[0].clean), read_audio(folder / "clean/utt1.wav")[100:900]
    )


def test_labels_split_pairs_into_conditions(folder, run):
    rows = [
        f"utt{n},clean/utt{n}.wav,noisy/utt{n}.wav,fan,{snr}"
        for n, snr in ((1, 5), (2, -5), (3, 5.0))
    ]
    manifest = write_lines(folder / "labelled.csv", ["ID,clean_wav,noisy_wav,noise,snr", *rows])

    result = run("estimate", "--manifest", manifest, "--words", INPUTS / "words/clean.txt")

    assert [(c["noise"], c["snr"]) for c in result["conditions"]] == [("fan", 5), ("fan", -5)]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    cells = {"a": "=cmd|' /c calc'!A0", "b": '-ish, "so"', "c": -5.0, "d": "'em"}
    write_table(tmp_path / "t.csv", list(cells), [cells])

    assert (tmp_path / "t.csv").read_text().splitlines()[1].startswith("'=cmd")
    assert read_table(tmp_path / "t.csv") == [
        (2, {key: str(value) for key, value in cells.items()})
    ]


class TestPairs:
    @pytest.fixture(autouse=True)
    def _waves(self, sentences, tmp_path):
        self.clean, self.folder = sentences[2][0], tmp_path
        self.noisy = (noisy(self.clean) * 32768).round() / 32768

    def judge(self, clean=None, noisy=None, rates=(16000, 16000), subtype="FLOAT", suffix="wav"):
        shutil.rmtree(self.folder / "noisy", ignore_errors=True)
        write(self.folder / "clean" / "a.wav", self.clean if clean is None else clean, rates[0])
        write(
            self.folder / "noisy" / f"a.{suffix}",
            self.noisy if noisy is None else noisy,
            rates[1],
            subtype,
        )
        self.result = estimate(
            clean=self.folder / "clean", noisy=self.folder / "noisy", words=["on", "off"]
        )
        (condition,) = self.result.conditions
        return condition.cd_speech, condition.cd_nonspeech

    @pytest.mark.parametrize("ms", [5, 37, 100])
    def test_delay_is_removed_and_reported(self, ms):
        expected = pytest.approx(self.judge(), rel=1e-5)
        assert self.judge(noisy=np.pad(self.noisy, (16 * ms, 0))) == expected
        assert self.result.conditions[0].delay_ms == ms
        assert any(f"delay of {ms} ms" in warning for warning in self.result.warnings)

    def test_a_little_shorter_is_cut(self):
        assert self.judge(noisy=self.noisy[:-500]) == self.judge(
            self.clean[:-500], self.noisy[:-500]
        )

    def test_much_shorter_names_both_lengths(self):
        with pytest.raises(InputError, match=f"16000 samples.*{len(self.clean)}"):
            self.judge(noisy=self.noisy[:16000])

    @pytest.mark.parametrize("rates", [(44100, 44100), (16000, 48000)])
    def test_other_sample_rates(self, rates):
        waves = (
            scipy.signal.resample_poly(x, r, 16000)
            for x, r in zip((self.clean, self.noisy), rates, strict=True)
        )
        assert self.judge(*waves, rates) == pytest.approx(self.judge(), rel=0.02)

    def test_narrow_band_is_reported_and_not_trusted(self):
        self.judge(
            *(scipy.signal.resample_poly(x, 1, 2) for x in (self.clean, self.noisy)), (8000, 8000)
        )
        assert any("above 4000 Hz is missing" in warning for warning in self.result.warnings)
        assert self.result.conditions[0].in_range is False

    def test_stereo(self):
        assert self.judge(noisy=torch.stack([self.noisy] * 2, 1)) == self.judge()
        self.judge(noisy=torch.stack([self.noisy, self.clean], 1))
        assert any("averaged" in warning for warning in self.result.warnings)

    @pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
    def test_sample_formats(self, subtype):
        assert self.judge(subtype=subtype) == pytest.approx(self.judge(), rel=1e-3)

    @pytest.mark.parametrize(("subtype", "suffix"), [("ULAW", "wav"), ("MPEG_LAYER_III", "mp3")])
    def test_lossy_coding(self, subtype, suffix):
        coded = self.judge(subtype=subtype, suffix=suffix)
        decoded = soundfile.read(self.folder / "noisy" / f"a.{suffix}", dtype="float32")[0]
        assert coded == pytest.approx(self.judge(noisy=decoded), rel=1e-5)

    @needs_ffmpeg
    def test_a_phones_recording(self):
        expected = self.judge()
        wav, m4a = (self.folder / "noisy" / f"a.{suffix}" for suffix in ("wav", "m4a"))
        subprocess.run(["ffmpeg", "-i", wav, "-ar", "44100", "-ac", "2", m4a], check=True)
        wav.unlink()
        result = estimate(clean=self.folder / "clean", noisy=m4a.parent, words=["on", "off"])
        assert result.conditions[0].cd_speech == pytest.approx(expected[0], rel=0.1)
        assert len(read_audio(Clip(m4a, 4410, 8820))) == 1600

    def test_digital_silence(self):
        gapped = self.clean * (torch.arange(len(self.clean)) % 16000 > 6000)
        assert np.isfinite([self.judge(gapped), self.judge(noisy=0 * self.noisy)]).all()
        with pytest.raises(InputError, match=r"a\.wav holds no speech"):
            self.judge(0 * self.clean)

    @pytest.mark.parametrize("gain", [0.1, 2])
    def test_gain(self, gain):
        assert self.judge(noisy=gain * self.noisy) == pytest.approx(self.judge(), rel=1e-6)

    def test_a_long_recording_is_like_its_parts(self):
        assert self.judge(self.clean.repeat(45), self.noisy.repeat(45)) == pytest.approx(
            self.judge(), rel=0.03
        )


def test_unreadable_audio_gives_the_command_that_converts_it(tmp_path):
    (tmp_path / "my memo.m4a").write_bytes(b"not audio")
    with pytest.raises(InputError, match=r"ffmpeg -i '.*my memo\.m4a'"):
        read_audio(tmp_path / "my memo.m4a")


def test_without_ffmpeg_the_error_asks_for_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "memo.m4a").write_bytes(b"\0\0\0 ftypM4A ")
    with pytest.raises(InputError, match="install ffmpeg, or convert it: ffmpeg -i"):
        read_audio(tmp_path / "memo.m4a")


@needs_ffmpeg
def test_a_playlist_is_not_followed(tmp_path, sentences):
    write(tmp_path / "other.wav", sentences[0][0])
    with pytest.raises(InputError, match="cannot read"):
        read_audio(write_lines(tmp_path / "memo.m4a", ["ffconcat version 1.0", "file other.wav"]))


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_blocks_leave_no_seams(rate, tmp_path, monkeypatch):
    wave, response = noisy(torch.zeros(3 * rate + 77)), noisy(torch.zeros(900), seed=1)
    monkeypatch.setattr(io, "_BLOCK", 1)
    monkeypatch.setattr(mixing, "_PIECE", 5000)

    read = read_audio(write(tmp_path / "a.wav", wave, rate))

    torch.testing.assert_close(read, resample(wave, rate, 16000), atol=1e-7, rtol=0)
    whole = np.convolve(wave, response)[response.abs().argmax() :][: len(wave)]
    np.testing.assert_allclose(mixing.convolve(wave, response), whole, atol=1e-7)


@pytest.mark.parametrize(
    "rates", [(48_000, 16_000), (44_100, 16_000), (8000, 16_000), (16_000, 24_000)]
)
@pytest.mark.parametrize("shape", [(1,), (2, 4321), (14_400,)])
def test_resampling_is_torchaudios(rates, shape):
    wave = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected = torchaudio.functional.resample(wave, *rates, 32, 0.95, "sinc_interp_kaiser", 10.0)
    with torch.inference_mode():
        torch.testing.assert_close(resample(wave, *rates), expected)

    resample(wave.requires_grad_(), *rates).sum().backward()

    assert wave.grad.abs().min() > 0
