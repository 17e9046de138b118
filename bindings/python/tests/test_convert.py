"""The converter, called as a notebook calls it."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from flatling import Interpreter, convert

MODEL = Path(__file__).parents[3] / "no_std_example/model"
SOURCE = MODEL / "digits.keras"


def test_a_quantized_model_classifies_digits(capsys: pytest.CaptureFixture[str]) -> None:
    file = convert(SOURCE, quantize="int8", calibration=np.load(MODEL / "calibration.npy"), float_io=True)
    assert "calibration samples" in capsys.readouterr().out
    classify = Interpreter(model_content=file).get_signature_runner()
    samples = np.fromfile(MODEL / "samples.bin", np.uint8).reshape(-1, 65)
    images = samples[:, :64].reshape(-1, 1, 8, 8, 1).astype(np.float32)
    digits = [classify(pixels=image)["scores"].argmax() for image in images]
    assert np.mean(digits == samples[:, 64]) >= 0.95


def test_every_form_of_an_argument_gives_the_same_file(tmp_path: Path) -> None:
    class Keras:
        def save(self, filepath: str) -> None:
            shutil.copy(SOURCE, filepath)

    samples, output = MODEL / "calibration.npy", tmp_path / "digits.tflite"
    file = convert(str(SOURCE), output, quantize="int8", calibration=samples)
    assert file == output.read_bytes()
    assert file == convert(Keras(), quantize="int8", calibration={"pixels": np.load(samples)})
    assert convert(SOURCE.read_bytes(), stateless=False) == convert(SOURCE)


def test_doubts_about_the_data_are_warnings(tmp_path: Path) -> None:
    shutil.copy(MODEL / "calibration.npy", tmp_path / "a.npy")
    shutil.copy(MODEL / "calibration.npy", tmp_path / "b.npy")
    (tmp_path / "stray.csv").write_text("1,2")
    with pytest.warns(UserWarning, match=tmp_path.name):
        convert(SOURCE, quantize="int8", calibration=tmp_path)


def test_keywords_become_flags() -> None:
    file = convert(SOURCE, input_shape={"pixels": (3, 8, 8, 1)}, outputs=["scores"], target="tflm")
    assert list(Interpreter(model_content=file).get_output_details()[0]["shape"]) == [3, 10]


def test_failures_name_their_cause() -> None:
    with pytest.raises(ValueError, match=r"missing\.onnx"):
        convert("missing.onnx")
    with pytest.raises(ValueError, match="--no-such-option"):
        convert(SOURCE, no_such_option=1)
    with pytest.raises(ValueError, match="nowhere"):
        convert(SOURCE, outputs="nowhere")


def test_the_package_has_the_command() -> None:
    inspect = [sys.executable, "-m", "flatling", "inspect"]
    assert "CONV_2D" in subprocess.check_output([*inspect, str(MODEL / "digits.tflite")], text=True)
    assert subprocess.run([*inspect, "missing.tflite"], capture_output=True).returncode == 1
