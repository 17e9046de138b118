//! The custom operators that TensorFlow Lite Micro ships.
