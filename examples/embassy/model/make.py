"""Writes tone.tflite, a streaming model that measures one tone. Needs `pip install tensorflow-cpu`."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

BLOCK, WINDOW, PERIOD = 16, 64, 8


def main() -> None:
    module = tf.Module()
    module.past = tf.Variable(tf.zeros((1, WINDOW - BLOCK)))
    angles = 2 * np.pi * np.arange(WINDOW) / PERIOD
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32) * 2 / WINDOW

    def amplitude(samples: tf.Tensor) -> dict[str, tf.Tensor]:
        window = tf.concat([module.past, samples], axis=1)
        module.past.assign(window[:, BLOCK:])
        return {"amplitude": tf.sqrt(tf.reduce_sum(tf.square(window @ waves), axis=1))}

    signature = tf.function(amplitude, input_signature=[tf.TensorSpec((1, BLOCK), name="samples")])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=signature)
        model = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
    Path(__file__).with_name("tone.tflite").write_bytes(model)


if __name__ == "__main__":
    main()
