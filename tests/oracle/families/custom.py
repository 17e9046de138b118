"""TFLM's custom operators: the audio front end, CIRCULAR_BUFFER and detection."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from ..draw import Array, Quant, Shape
from ..model import Model, Tensor
from ..variants import covers


def spread(m: Model, bits: int, shape: Shape) -> Array:
    """Unsigned integers of every magnitude up to `bits`."""
    full = m.numpy.integers(0, 1 << bits, shape, np.uint64)
    return full >> m.integers(0, bits, shape).astype(np.uint64)


def counts(m: Model, dtype: str, length: int, bits: int) -> Tensor:
    return m.feed(Tensor(dtype, (length,)), lambda: spread(m, bits, (length,)))


def audio(m: Model, dtype: str, shape: Shape, bits: int = 0) -> Tensor:
    most = (1 << (bits or m.between(4, 15))) - 1
    return m.feed(
        Tensor(dtype, shape), None if dtype == "float32" else lambda: m.integers(-most, most, shape)
    )


def channels(m: Model) -> Shape:
    return m.pick((), (1,), (m.size(3, 20),), (2, 2))


def masked(m: Model, valid: Tensor, x: Tensor) -> Tensor:
    """Zeros in place of elements that the oracle leaves unwritten."""
    return m.op("SELECT_V2", [valid, x, m.constant(0, x.dtype)], x.like())


@covers("SignalWindow", "int16")
def window(m: Model, op: str, dtype: str) -> None:
    x = m.feed(Tensor(dtype, (*channels(m), m.size(40, 2000))))
    m.op(op, [x, m.constant(m.integers(-99, 4096, x.shape[-1:]), dtype)], x.like(), shift=m.between(8, 14))


@covers("SignalFftAutoScale", "int16")
def auto_scale(m: Model, op: str, dtype: str) -> None:
    x = audio(m, dtype, (m.size(40, 30000),))
    m.node(op, [x], [x.like(), Tensor("int32", ())])


@covers("SignalRfft SignalIrfft", "float32 int16 int32")
def fft(m: Model, op: str, dtype: str) -> None:
    outer, length = channels(m), 2 ** m.size(5, 7) * m.pick(2, 2, 2, 2, 3, 5, 9, 15)
    sizes = (m.pick(length, m.between(1, length)), length + 2) if op == "SignalRfft" else (length + 2, length)
    x = audio(m, dtype, (*outer, sizes[0]), m.between(16, 29) if dtype == "int32" else 0)
    m.op(op, [x], x.like((*outer, sizes[1])), T=getattr(TensorType, dtype.upper()), fft_length=length)


@covers("SignalEnergy", "int16")
def energy(m: Model, op: str, dtype: str) -> None:
    bins = m.size(30, 9000)
    start, end = sorted(m.shuffled(bins + 1)[:2])
    y = m.op(op, [audio(m, dtype, (2 * bins,))], Tensor("uint32", (bins,)), start_index=start, end_index=end)
    y = m.op("CAST", [y], Tensor("int32", y.shape))
    # The other bins are left unwritten.
    m.op("SLICE", [y, m.constant([start]), m.constant([end - start])], y.like((end - start,)))


@covers("SignalFilterBank", "uint32")
def filter_bank(m: Model, op: str, dtype: str) -> None:
    count, bins = m.size(10, 80), 8 + m.size(30, 500)
    widths = m.integers(0, 8, (count + 1,))
    weights = [m.integers(0, 4096, (widths.sum() + 1,)) for _ in range(2)]
    tables = [*weights, m.integers(0, bins - 8, widths.shape), np.cumsum(widths) - widths, widths]
    inputs = [counts(m, dtype, bins, 32), *(m.constant(table, "int16") for table in tables)]
    m.op(op, inputs, Tensor("uint64", (count,)), num_channels=count)


@covers("SignalFilterBankSquareRoot", "uint64")
def square_root(m: Model, op: str, dtype: str) -> None:
    x, shift = counts(m, dtype, m.size(40, 3000), 64), m.feed(Tensor("int32", ()), lambda: m.between(0, 9))
    m.op(op, [x, shift], Tensor("uint32", x.shape))


@covers("SignalFilterBankLog", "uint32")
def logarithm(m: Model, op: str, dtype: str) -> None:
    x = counts(m, dtype, m.size(40, 3000), m.pick(28, 32))
    options = {"input_correction_bits": m.between(0, 4), "output_scale": m.pick(1, 64, 1600, 4000)}
    m.op(op, [x], Tensor("int16", x.shape), **options)


@covers("SignalFilterBankSpectralSubtraction", "uint32")
def spectral_subtraction(m: Model, op: str, dtype: str) -> None:
    m.samples = 4
    x, bits = counts(m, dtype, m.size(20, 3000), m.pick(20, 32)), m.between(10, 14)
    even, odd, remaining = (m.between(0, 1 << bits) for _ in range(3))
    options = {
        "num_channels": x.shape[0],
        "smoothing": even,
        "one_minus_smoothing": (1 << bits) - even,
        "alternate_smoothing": odd,
        "alternate_one_minus_smoothing": (1 << bits) - odd,
        "smoothing_bits": m.between(0, 10),
        "min_signal_remaining": remaining,
        "clamping": m.chance(),
        "spectral_subtraction_bits": bits,
    }
    m.node(op, [x], [x.like(), x.like()], **options)


@covers("SignalPCAN", "uint32")
def gain_control(m: Model, op: str, dtype: str) -> None:
    x = counts(m, dtype, m.size(40, 3000), 24)
    inputs = [x, counts(m, dtype, x.shape[0], 32), m.constant(m.integers(-500, 9000, (125,)), "int16")]
    m.op(op, inputs, x.like(), snr_shift=m.between(0, 12))


@covers("SignalFramer", "int16")
def framer(m: Model, op: str, dtype: str) -> None:
    m.samples = 5
    outer, step, frames = channels(m), m.size(6, 160), m.between(1, 3)
    x, size, valid = audio(m, dtype, (*outer, frames * step)), m.between(step, 4 * step), Tensor("bool", ())
    y = x.like((*outer, frames, size))
    m.node(op, [x], [y, valid], frame_size=size, frame_step=step, prefill=m.chance())
    m.graph.outputs = [masked(m, valid, y), valid]


@covers("SignalStacker", "int16")
def stacker(m: Model, op: str, dtype: str) -> None:
    m.samples = 8
    x, left, right = audio(m, dtype, (m.size(8, 80),)), m.between(0, 3), m.between(0, 3)
    y, valid = x.like((x.shape[0] * (left + right + 1),)), Tensor("bool", ())
    context = {"stacker_left_context": left, "stacker_right_context": right}
    m.node(
        op, [x], [y, valid], num_channels=x.shape[0], stacker_step=m.between(1, left + right + 1), **context
    )
    m.graph.outputs = [masked(m, valid, y), valid]


@covers("SignalDelay", "int16")
def delay(m: Model, op: str, dtype: str) -> None:
    m.samples = 5
    x = audio(m, dtype, (*channels(m), m.size(10, 400)))
    m.op(op, [x], x.like(), delay_length=m.between(0, 3 * x.shape[-1]))


@covers("SignalOverlapAdd", "float32 int16")
def overlap_add(m: Model, op: str, dtype: str) -> None:
    m.samples = 4
    outer, frames, size = channels(m), m.between(1, 3), m.size(12, 300)
    x, step = audio(m, dtype, (*outer, frames, size), 15), m.between(1, size)
    m.op(op, [x], x.like((*outer, frames * step)), T=getattr(TensorType, dtype.upper()), frame_step=step)


@covers("CIRCULAR_BUFFER", "int8")
def circular_buffer(m: Model, op: str, dtype: str) -> None:
    m.samples = 7
    x = m.input(dtype, (1, 1, m.between(1, 2), m.size(8, 96)))
    # Only a variable has a defined start in TFLM, and only one cycle lets every invocation finish.
    y = Tensor(dtype, (1, m.between(1, 5), *x.shape[2:]), x.quant, variable=True)
    m.op("RESHAPE", [m.op(op, [x], y, cycles_max=1)], y.like(), newShape=list(y.shape))


@covers("TFLite_Detection_PostProcess", "float32", litert="uint8 float32_classes")
def detection(m: Model, op: str, types: str) -> None:
    dtype, _, several = types.partition("_")
    boxes, classes, most = 2 + m.size(20, 48), m.between(1 + bool(several), 4), m.between(1, 8)
    per_box, regular = (2, False) if several else (1, m.chance())
    unit = Tensor(dtype, (boxes, 4), None if dtype == "float32" else Quant(1 / 256))
    anchors = m.fix(unit, lambda: m.numpy.uniform(0.1, 0.6, unit.shape) / unit.affine.step)
    # All scores differ, since the order of equal ones is not defined.
    scores = unit.like((1, boxes, classes + m.between(0, 1)))
    encodings = m.input(dtype, (1, boxes, 4), 3)
    m.feed(scores, lambda: np.resize(m.shuffled(256), scores.shape) / 256 / unit.affine.step)
    options = {
        "max_detections": most,
        "max_classes_per_detection": per_box,
        "detections_per_class": m.between(1, 5),
        "use_regular_nms": regular,
        "nms_score_threshold": m.pick(0.0, 0.3, 0.9),
        "nms_iou_threshold": m.pick(0.1, 0.5, 0.7),
        "num_classes": classes,
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    slots, count = most * per_box, Tensor("float32", (1,))
    found = [Tensor("float32", shape) for shape in ((1, slots, 4), (1, slots), (1, slots))]
    m.node(op, [encodings, scores, anchors], [*found, count], **options)
    for x in found:
        position = m.constant((np.arange(slots) // per_box).reshape(1, slots, *[1] * (x.rank - 2)), "float32")
        m.graph.outputs.append(masked(m, m.op("LESS", [position, count], Tensor("bool", position.shape)), x))
    m.graph.outputs.append(count)
