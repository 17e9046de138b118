"""Writes synthetic words, in place of recorded ones: clips/CLASS, tests/CLASS and microphone.pcm."""

import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE = 16000
# The first two formants in hertz, at the start, in the middle and at the end of each word.
WORDS = {"no": [(250, 1100), (550, 950), (350, 750)], "yes": [(280, 2300), (580, 1850), (550, 1750)]}
random = np.random.default_rng(0)


def speak(word: str) -> NDArray[np.float64]:
    length = int(RATE * random.uniform(0.3, 0.45))
    time, pitch = np.linspace(0, 1, length), random.uniform(100, 220)
    tracks = np.transpose(WORDS[word]) * random.uniform(0.9, 1.1)
    formants = [np.interp(time, [0, 0.5, 1], track) for track in tracks]
    harmonics = pitch * np.arange(1, 3000 // pitch)[:, None]
    gains = sum(1 / (1 + ((harmonics - formant) / 100) ** 2) for formant in formants)
    voice = (gains * np.sin(2 * np.pi * harmonics * np.arange(length) / RATE)).sum(0) * np.hanning(
        length
    ) ** 0.3
    hiss = np.diff(random.normal(0, 0.3, 2001)) * np.hanning(2000)
    return np.concatenate([voice, hiss] if word == "yes" else [voice]) * random.uniform(1000, 5000)


def record(words: list[str]) -> bytes:
    """A second for each word, somewhere in which it is spoken."""
    seconds = random.normal(0, random.uniform(20, 150), (len(words), RATE))
    for second, word in zip(seconds, words, strict=True):
        if word in WORDS:
            sound = speak(word)
            second[random.integers(500, RATE - len(sound) - 500) :][: len(sound)] += sound
    return seconds.astype("<i2").tobytes()


for folder, count in [("clips", 60), ("tests", 10)]:
    for word in ["no", "silence", "yes"]:
        Path(folder, word).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            with wave.open(f"{folder}/{word}/{index}.wav", "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(record([word]))
Path("microphone.pcm").write_bytes(record(["silence", "yes", "silence", "no", "silence", "yes", "silence"]))
