"""Trains the example's model, and writes it here with its calibration data and test samples.

Needs `pip install tensorflow-cpu scikit-learn`. The data is scikit-learn's copy of "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import keras
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

FOLDER = Path(__file__).parent
SAMPLES = 100


def build() -> keras.Model:
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((8, 8, 1), name="pixels"),
            layers.Rescaling(1 / 16),
            layers.Conv2D(16, 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
            layers.DepthwiseConv2D(3, padding="same", activation="relu"),
            layers.Conv2D(16, 1, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.2),
            layers.Dense(10, activation="softmax", name="scores"),
        ],
        name="digits",
    )


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    images = digits.images.astype(np.uint8)[..., None]
    train, test, train_labels, test_labels = train_test_split(images, digits.target, random_state=0)

    trained = build()
    trained.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    trained.fit(train.astype(np.float32), train_labels, epochs=25, verbose=0)
    print("test accuracy", trained.evaluate(test.astype(np.float32), test_labels, verbose=0)[1])

    # A model that was never compiled is saved without the optimizer's state.
    model = build()
    model.set_weights(trained.get_weights())
    model.save(FOLDER / "digits.keras")
    np.save(FOLDER / "calibration.npy", train[:SAMPLES])
    rows = np.column_stack([test.reshape(len(test), -1), test_labels])[:SAMPLES]
    (FOLDER / "samples.bin").write_bytes(rows.astype(np.uint8).tobytes())


if __name__ == "__main__":
    main()
