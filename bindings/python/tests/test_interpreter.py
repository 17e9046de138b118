"""The interpreter, used as LiteRT's is."""

from pathlib import Path

import numpy as np
import pytest
from flatling import Interpreter

ROOT = Path(__file__).parents[3]
DIGITS = ROOT / "no_std_example/model"
FIXTURES = ROOT / "bindings/fixtures"


def test_classifies_digits() -> None:
    interpreter = Interpreter(model_path=DIGITS / "digits.tflite", num_threads=2)
    interpreter.allocate_tensors()
    (pixels,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (pixels["name"], pixels["dtype"], list(pixels["shape"])) == ("pixels", np.int8, [1, 8, 8, 1])
    assert scores["quantization"] == (1 / 256, -128)
    scale, zero_point = pixels["quantization"]
    samples, results = np.fromfile(DIGITS / "samples.bin", np.uint8).reshape(-1, 65), []
    for sample in samples:
        quantized = (np.round(sample[:64] / scale) + zero_point).astype(np.int8).reshape(1, 8, 8, 1)
        interpreter.set_tensor(pixels["index"], quantized)
        interpreter.invoke()
        assert np.array_equal(interpreter.get_tensor(pixels["index"]), quantized)
        results.append(interpreter.get_tensor(scores["index"]))
    assert np.mean(np.concatenate(results).argmax(axis=1) == samples[:, 64]) >= 0.95


def test_resizes_once_no_view_is_left() -> None:
    interpreter = Interpreter(model_content=(FIXTURES / "pools.tflite").read_bytes())
    images, maxima = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    batch = np.arange(12, dtype=np.float32).reshape(2, 3, 2, 1).transpose(0, 2, 1, 3)
    with pytest.raises(ValueError, match=r"holds float32 \[1, 1, 1, 1\], not float32 \[2, 2, 3, 1\]") as kept:
        interpreter.set_tensor(images, batch)
    part = interpreter.tensor(images)()[0]
    with pytest.raises(RuntimeError, match="still views"):
        interpreter.resize_tensor_input(images, batch.shape)
    del part
    assert kept.tb
    interpreter.resize_tensor_input(images, np.array(batch.shape), strict=True)
    with pytest.raises(RuntimeError, match="allocate"):
        interpreter.invoke()
    interpreter.allocate_tensors()
    interpreter.set_tensor(images, batch)
    interpreter.invoke()
    view = interpreter.tensor(maxima)()
    del interpreter, kept
    assert view.tolist() == [[3, 5], [9, 11]]


def test_signatures_share_their_state() -> None:
    interpreter = Interpreter(FIXTURES / "ledger.tflite")
    assert interpreter.get_signature_list()["scale"] == {
        "inputs": ["offset", "values"],
        "outputs": ["count", "scaled"],
    }
    add, scale = interpreter.get_signature_runner("add"), interpreter.get_signature_runner("scale")
    one = np.ones(1, np.float32)
    assert add(amount=one)["total"] == 11
    result = scale(values=np.array([1, 2, 3], np.float32), offset=one)
    assert (result["scaled"].tolist(), result["count"].tolist()) == ([12, 23, 34], 3)
    assert list(scale.get_output_details()["scaled"]["shape"]) == [3]
    interpreter.reset_all_variables()
    assert add(amount=one)["total"] == 11
    with pytest.raises(ValueError, match="takes"):
        add(other=one)
    with pytest.raises(ValueError, match="'add', 'scale'"):
        interpreter.get_signature_runner()


def test_reads_every_tensor_only_if_they_are_preserved() -> None:
    preserving = Interpreter(DIGITS / "digits.tflite", experimental_preserve_all_tensors=True)
    preserving.allocate_tensors()
    preserving.invoke()
    for details in preserving.get_tensor_details():
        tensor = preserving.get_tensor(details["index"])
        assert (tensor.dtype.type, tensor.shape) == (details["dtype"], tuple(details["shape"]))
    plain = Interpreter(DIGITS / "digits.tflite")
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        for details in plain.get_tensor_details():
            plain.get_tensor(details["index"])


def test_bad_arguments_are_value_errors() -> None:
    for path, content in [(None, None), ("missing.tflite", None), (None, b"not a model"), ("both", b"")]:
        with pytest.raises(ValueError):
            Interpreter(path, content)
    interpreter = Interpreter(DIGITS / "digits.tflite")
    with pytest.raises(ValueError, match="holds int8"):
        interpreter.set_tensor(0, np.zeros((1, 8, 8, 1)))
    for index in (-1, 1000):
        with pytest.raises(ValueError):
            interpreter.get_tensor(index)
