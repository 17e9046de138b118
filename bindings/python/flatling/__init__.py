"""Converts trained models to TFLite files, and runs those exactly as a microcontroller does."""

from ._convert import convert
from ._interpreter import Interpreter, SignatureRunner
from ._tensors import TensorDetails

__all__ = ["Interpreter", "SignatureRunner", "TensorDetails", "convert"]
