package flatling

import java.nio.ByteBuffer
import java.nio.ByteOrder

/** The type of a tensor's elements. */
enum class DataType(private val bytes: Int) {
    FLOAT32(4), INT32(4), UINT8(1), INT64(8), BOOL(1), INT16(2), INT8(1),
    FLOAT16(2), FLOAT64(8), UINT16(2), UINT32(4), UINT64(8), COMPLEX64(8);

    /** The size of one element. */
    fun byteSize(): Int = bytes
}

/** An input or an output. It describes the tensor as it is now, also after a resize. */
class Tensor internal constructor(private val owner: Interpreter, private val signature: Int, private val index: Int) {
    /** `real = scale * (integer - zeroPoint)`. Both are 0 if the tensor is not quantized. */
    data class QuantizationParams(val scale: Float, val zeroPoint: Int)

    private var memory: Memory? = null

    /** Its position among its subgraph's tensors. */
    fun index(): Int = index

    /** Its name in the file, which a signature need not use. */
    fun name(): String = ask(Native::name)

    /** The type of its elements. */
    fun dataType(): DataType = DataType.valueOf(ask(Native::dtype))

    /** Its dimensions. */
    fun shape(): IntArray = ask(Native::shape)

    /** The shape, with -1 for each dimension that the model's author meant to be resized. */
    fun shapeSignature(): IntArray = ask(Native::shapeSignature)

    /** The length of its [shape]. */
    fun numDimensions(): Int = shape().size

    /** The product of its [shape]. */
    fun numElements(): Int = shape().fold(1, Int::times)

    /** The size of a buffer that holds it. */
    fun numBytes(): Int = numElements() * dataType().byteSize()

    /** What its integers stand for. */
    fun quantizationParams() = QuantizationParams(ask(Native::scale), ask(Native::zeroPoint))

    /** A copy of its bytes, which stays valid whatever happens to the interpreter. */
    fun asReadOnlyBuffer(): ByteBuffer = synchronized(owner) {
        val copy = ByteBuffer.allocate(numBytes()).also { memory().copyTo(it) }
        copy.rewind()
        copy.asReadOnlyBuffer().order(ByteOrder.nativeOrder())
    }

    private fun <T> ask(question: (Long, Int, Int) -> T): T = synchronized(owner) { question(owner.handle(), signature, index) }

    /** The caller holds the owner's lock for as long as it uses this. */
    internal fun memory(): Memory = memory ?: Memory(name(), dataType(), shape(), ask(Native::buffer)).also { memory = it }

    internal fun forgetMemory() {
        memory = null
    }

    internal fun resize(dims: IntArray, strict: Boolean) {
        if (!dims.contentEquals(memory().shape)) {
            owner.forgetPlan()
            Native.resize(owner.handle(), signature, index, dims, strict)
        }
    }
}
