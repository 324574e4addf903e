"""The benchmark's tasks: what is spoken, what may be recognised, and speech set aside as a probe.

A short list cannot hold 500 different tokens, so such a task has several parts: lists of one size
and kind, each with its own tokens. Their results are pooled.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle
from pathlib import Path

import pocketsphinx
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from benchmarks import corpus
from benchmarks.cutting import cut, word_spans
from recipes.corpus import build_model, commonest, spread
from speechbrain_asrperf.audio.manifest import Recording
from speechbrain_asrperf.language.lexicon import ARPABET, Lexicon, read_lexicon
from speechbrain_asrperf.language.task import Task, read_language_model

WORDS_A_POINT = 500
AN4_VALID_SPEAKERS = 6
DIGITS = ["zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
COMMANDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
PHONES = {"pool": (4, 99), "short": (2, 3), "long": (6, 99), "close": (4, 6), "far": (4, 6)}

ARTICLE = [f"pool-{50 * 2**n}" for n in range(7)] + ["digits", "dictation-5k", "dictation-20k"]
HARD = {
    "fit": [
        *("short-1000", "long-1000", "close-1000", "far-1000", "phrases-1000"),
        *("short-20", "short-100", "close-20", "close-100", "phrases-30"),
        *("dictation-meetings", "dictation-state_of_the_union"),
    ],
    "test": [
        *("short-600", "long-600", "close-600", "far-600", "phrases-600", "close-30"),
        *("dictation-wikipedia", "dictation-assistant_queries"),
    ],
}
ISOLATED = ["commands-10", "commands-35", "commands-400", "fsdd-10"]
GENERAL = "dictation-general"
NARROW = ["digits-and-letters", "dictation-known"]  # Small domains that their models fit well.
SMALL = ["digits-trigram", "dictation-small", "dictation-script"]  # Trigrams of few words.
GAPPED = ["unlisted-100", "digits-unknown", "dictation-gaps", "dictation-half"]
"""Much of what is said is unknown. They are judged apart, and not fitted."""
SHORT = [f"{family}-few{n}" for family in ("commands", "cut") for n in (2, 3, 4, 5, 6, 8, 12, 16)]
"""Each is a single list, so its words' quirks do not average out. They too are judged apart."""
SHORT_FRESH = [f"{family}-new{n}" for family in ("commands", "cut") for n in (2, 3, 4, 6, 10)]
USUAL = ("article", "hard", "commands")
"""The groups of tasks that make up most of the grid."""
TURNS = {"cut": 8, "dictation": 8, "commands": 6}
"""One of so many shares of a family's speech is set aside as the user's."""
_read_model = cache(read_language_model)


@dataclass(frozen=True)
class Part:
    """A list of entries, a language model or neither, and the recordings decoded with it."""

    recordings: list[Recording]
    entries: list[str] | None = None
    lm: Path | None = None

    def task(self) -> Task | None:
        said = [recording.text.split() for recording in self.recordings]
        if self.entries:
            return Task.from_list(dict.fromkeys(self.entries, 1 / len(self.entries)), said)
        return Task.from_model(_read_model(self.lm), said) if self.lm else None


def is_connected(name: str) -> bool:
    return name.startswith(("dictation", "digits", "an4"))


def group_of(name: str) -> str:
    """Name the set of tasks that `name` is reported in."""
    named = {
        "article": ARTICLE,
        "fsdd": ["fsdd-10"],
        "unknown": GAPPED,
        "short": SHORT,
        "short, fresh": SHORT_FRESH,
        "commands": ISOLATED,
        "other": [GENERAL, *NARROW, *SMALL],
    }
    return next((group for group, names in named.items() if name in names), "hard")


def turns(name: str) -> int:
    """Return how many shares of a task's speech may each be the user's."""
    return TURNS.get(family_of(name), 1) if group_of(name) in (*USUAL, "other") else 1


@cache
def lexicon() -> Lexicon:
    return Lexicon(read_lexicon(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict"), ARPABET))


def _divided(recordings: list, every: int, turn: int = 0) -> tuple[list, list]:
    """Return the recordings for the truth, and every so-manyth one, which is for the probe."""
    return [r for n, r in enumerate(recordings) if n % every != turn], recordings[turn::every]


@cache
def _source(side: str, family: str, turn: int = 0) -> tuple[list[Recording], list[Recording]]:
    if family == "digits":
        an4 = corpus.speech(side, "an4")
        strings = [r for r in an4 if set(r.text.split()) <= set(DIGITS)]
        return strings, [r for r in an4 if r not in strings][::5][:60]
    if family == "an4":  # For the AN4 model, so without the speakers that it was trained on.
        an4 = corpus.speech(side, "an4")
        speakers = sorted({one.labels["speaker"] for one in an4})
        unseen = spread(speakers, AN4_VALID_SPEAKERS if side == "fit" else None)
        truth, probe = _divided([one for one in an4 if one.labels["speaker"] in unseen], 3)
        return truth, spread(probe, 60)
    if family == "commands":
        commands = corpus.speech(side, "speech_commands_test", "speech_commands_30")
        return _divided(commands, TURNS[family], turn)
    if family == "fsdd":
        return _divided(corpus.speech(side, "fsdd"), 5)
    read = corpus.speech(side, "librispeech_test_clean", "librispeech_test_other")
    return _divided(read, TURNS["cut"], turn)


def family_of(name: str) -> str:
    """Name the kind of speech that a task is spoken in."""
    kind = name.partition("-")[0]
    return kind if kind in ("an4", "digits", "commands", "fsdd", "dictation") else "cut"


@cache
def users_speech(side: str, family: str, turn: int = 0) -> list[Recording]:
    """Return what a user would bring as a probe: like the truth's speech, but other utterances."""
    recordings = _source(side, family, turn)[1]
    if family != "cut":
        return recordings
    words = [cut(r, [span]) for r in recordings for span in word_spans(r) if _length(span[0]) > 2]
    return random.Random(0).sample(words, min(len(words), 200))


def _length(word: str) -> int:
    return len(lexicon().entries[word][0])


@cache
def _common_words(side: str) -> list[str]:
    texts = corpus.SPLIT["texts"][side]
    counts = Counter(word for text in texts for words in corpus.sentences(text) for word in words)
    return [word for word, _ in counts.most_common() if word in lexicon()][:15_000]


def _enough(recordings: list[Recording], draw: random.Random, isolated: bool) -> list[Recording]:
    """Take recordings up to 500 words. One that is taken twice gets a new ID, and so new noise."""
    chosen, words = [], 0
    for number, recording in enumerate(cycle(draw.sample(recordings, len(recordings)))):
        if words >= WORDS_A_POINT:
            return chosen
        chosen.append(replace(recording, id=f"{recording.id}_{number // len(recordings)}"))
        words += 1 if isolated else len(recording.text.split())
    raise ValueError("no recordings")


def _tokens(recordings: list[Recording], kind: str, draw: random.Random) -> list[Recording]:
    chosen = []
    for recording in recordings:
        spans = word_spans(recording)
        if kind == "phrases":
            starts = range(0, len(spans) - 2, 5)
            pieces = [spans[at + a : at + b] for at in starts for a, b in ((0, 2), (2, 5))]
        else:
            least, most = PHONES[kind]
            pieces = [[span] for span in spans if least <= _length(span[0]) <= most]
        chosen += [(recording, piece) for piece in pieces if piece[-1][2] - piece[0][1] >= 18]
    sample = draw.sample(chosen, min(len(chosen), WORDS_A_POINT))
    return _enough([cut(*choice) for choice in sample], draw, isolated=True)


def _distractors(side: str, kind: str, spoken: list[str], draw: random.Random) -> list[str]:
    """Return unspoken entries for a list of that kind, the most wanted first."""
    words = _common_words(side)
    if kind == "phrases":
        last = [w for w in words[:3000] if _length(w) > 1]
        return [f"{entry.rpartition(' ')[0]} {draw.choice(last)}".strip() for entry in spoken * 4]
    if kind == "close":
        sounds = [lexicon().entries[word][0] for word in words]
        nearest = [
            process.extract(lexicon().entries[w][0], sounds, scorer=Levenshtein.distance, limit=12)
            for w in spoken
        ]
        return [words[at] for rank in zip(*nearest, strict=True) for _, gap, at in rank if gap]
    least, most = (8, 99) if kind == "far" else PHONES.get(kind, (3, 99))
    pool = [word for word in words if least <= _length(word) <= most]
    return draw.sample(pool, len(pool))


def _lists(side: str, kind: str, size: int, tokens: list, draw: random.Random) -> list[Part]:
    """Share the tokens among as few lists as hold them, and fill each up with distractors."""
    types = list(dict.fromkeys(token.text for token in tokens))
    room = size // 2 if kind in ("close", "phrases") else size
    count = -(-len(types) // room)
    parts = []
    for spoken in (types[first::count] for first in range(count)):
        entries = list(dict.fromkeys(spoken + _distractors(side, kind, spoken, draw)))[:size]
        parts.append(Part([token for token in tokens if token.text in spoken], entries))
    return parts


def language_model(side: str, name: str, turn: int = 0) -> Path:
    """Return the model of a dictation task: ``5k``, ``20k``, ``general``, ``known`` or a text's."""
    if name == "general":
        return Path(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))
    if name == "known":  # The transcripts themselves, in pieces, as a model of a small domain.
        said = [recording.text.split() for recording in _source(side, "dictation", turn)[0]]
        pieces = [words[at : at + 4] for words in said for at in range(0, len(words), 4)]
        return corpus.trigram(f"{side}-{name}{turn or ''}", pieces, 5000, lexicon())
    texts = corpus.SPLIT["texts"][side]
    novels = [text for text in texts if text.startswith("novels")]
    chosen = {"5k": novels, "20k": novels + texts}.get(name, [name])
    lines = (words for text in chosen for words in corpus.sentences(text))
    return corpus.trigram(f"{side}-{name}", lines, 5000 if name == "5k" else 20_000, lexicon())


def _small_model(
    side: str, name: str, turn: int, said: list[Recording], others: list[Recording]
) -> Path:
    """Return a trigram of the words `said`: from novels, from their own ``script``, or `others`."""
    if (path := corpus.WORK / "lm" / f"{side}-{name}{turn or ''}.arpa").exists():
        return path
    script = [recording.text.split() for recording in said]
    lines = {
        "script": script,
        "small": corpus.sentences(corpus.SPLIT["texts"][side][0]),
        "trigram": [one.text.split() for one in others if one.text.split() not in script],
    }[name]
    return build_model(path, lines, commonest(script, 500, lexicon()), "-n=3 -lm=wb -bo=yes -ps=no")


def _digit_loop() -> Path:
    path = corpus.WORK / "lm" / "digits.arpa"
    lines = ["-99 <s>", *(f"-1.079181 {word}" for word in (*DIGITS, "</s>"))]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["\\data\\", "ngram 1=13", "\\1-grams:", *lines, "\\end\\\n"]))
    return path


def _gapped(side: str, name: str) -> list[Part]:
    """Take words out of another task's list or language model."""
    if name == "unlisted-100":
        return [replace(part, entries=part.entries[30:]) for part in parts(side, "pool-100")]
    if name == "digits-unknown":
        strings, others = parts(side, "digits")[0].recordings, parts(side, NARROW[0])[0].recordings
        return [Part(strings + [r for r in others[::2] if r not in strings], lm=_digit_loop())]
    (part,) = parts(side, "dictation-known" if name == "dictation-gaps" else "dictation-script")
    lines = [line.split()[1:-1] for line in part.lm.with_suffix(".txt").read_text().splitlines()]
    size = 600 if name == "dictation-gaps" else 100
    return [replace(part, lm=corpus.trigram(f"{side}-{name}", lines, size, lexicon()))]


@cache
def often_said(side: str, family: str) -> dict[str, list[tuple]]:
    """Return the words that are said eight times or more, with what `tokens_of` takes."""
    spoken = defaultdict(list)
    for recording in _source(side, family)[0]:
        if family == "commands":
            spoken[recording.text].append((recording, None))
        for span in word_spans(recording) if family == "cut" else ():
            if _length(span[0]) > 2 and span[2] - span[1] >= 18:
                spoken[span[0]].append((recording, span))
    return {word: spoken[word] for word in sorted(spoken) if len(spoken[word]) >= 8}


def tokens_of(places: list[tuple]) -> list[Recording]:
    return [cut(one, [span]) if span else one for one, span in places]


def _short_list(side: str, family: str, size: int, draw: random.Random) -> Part:
    spoken = often_said(side, family)
    entries = draw.sample(list(spoken), size)
    tokens = [token for word in entries for token in tokens_of(spoken[word])]
    return Part(_enough(tokens, draw, isolated=True), entries)


@cache
def parts(side: str, name: str, share_speech: bool = False, turn: int = 0) -> list[Part]:
    """Build a task, the same every time. With `share_speech`, like tasks get the same tokens."""
    if name in GAPPED:
        return _gapped(side, name)
    kind, _, detail = name.partition("-")
    draw = random.Random(f"{side} {PHONES.get(kind, kind) if share_speech else name}")
    if turn and kind == "dictation":  # The same places in the list would have the same speakers.
        draw.seed(draw.random() + turn)
    recordings = _source(side, family_of(name), turn)[0]
    an4_lm = corpus.data().folder / "lm" / "an4.lm"
    if detail == "open" or kind == "an4":
        return [Part(_enough(recordings, draw, False), lm=None if detail == "open" else an4_lm)]
    if kind == "digits" and detail:
        probe = {recording.id for recording in users_speech(side, kind)}
        recordings = [r for r in corpus.speech(side, "an4") if r.id not in probe]
    if name == "digits-and-letters":
        return [Part(_enough(recordings, draw, False), lm=an4_lm)]
    if name in SMALL:
        said = _enough(recordings, draw, False)
        return [Part(said, lm=_small_model(side, detail, turn, said, recordings))]
    if is_connected(name):
        lm = _digit_loop() if kind == "digits" else language_model(side, detail, turn)
        return [Part(_enough(recordings, draw, isolated=False), lm=lm)]
    if name in SHORT + SHORT_FRESH:
        return [_short_list(side, kind, int(detail[3:]), draw)]
    if name == "commands-10":
        recordings = [recording for recording in recordings if recording.text in COMMANDS]
    really_isolated = kind in ("commands", "fsdd")
    tokens = _enough(recordings, draw, True) if really_isolated else _tokens(recordings, kind, draw)
    return _lists(side, kind, int(detail), tokens, draw)
