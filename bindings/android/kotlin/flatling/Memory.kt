package flatling

import java.nio.Buffer
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.nio.FloatBuffer
import java.nio.IntBuffer
import java.nio.LongBuffer
import java.nio.ShortBuffer

/** A tensor's bytes in the runtime, which it copies to and from buffers, arrays of any depth, and numbers. */
internal class Memory(private val name: String, private val type: DataType, val shape: IntArray, bytes: ByteBuffer) {
    private val bytes = bytes.order(ByteOrder.nativeOrder())
    private val floats = this.bytes.asFloatBuffer()
    private val ints = this.bytes.asIntBuffer()
    private val longs = this.bytes.asLongBuffer()
    private val shorts = this.bytes.asShortBuffer()

    /** As in LiteRT, a buffer counts from its start to its capacity, wherever its position is. */
    fun copyFrom(source: Any) {
        rewind()
        if (source !is Buffer) return rows(source, 0, ::put)
        val own = viewFor(source)
        require(source.capacity() == own.capacity()) { "$name takes a buffer of ${own.capacity()}, not ${source.capacity()}" }
        when (source) {
            is ByteBuffer -> bytes.put(source.duplicate().apply { clear() })
            is FloatBuffer -> floats.put(source.duplicate().apply { clear() })
            is IntBuffer -> ints.put(source.duplicate().apply { clear() })
            is LongBuffer -> longs.put(source.duplicate().apply { clear() })
            is ShortBuffer -> shorts.put(source.duplicate().apply { clear() })
        }
    }

    /** As in LiteRT, a buffer is written at its position, which advances. */
    fun copyTo(target: Any) {
        rewind()
        if (target !is Buffer) return rows(target, 0, ::get)
        val own = viewFor(target)
        require(target.remaining() >= own.capacity()) {
            "$name needs room for ${own.capacity()} in the buffer, which has ${target.remaining()} left: rewind it"
        }
        when (target) {
            is ByteBuffer -> target.put(bytes)
            is FloatBuffer -> target.put(floats)
            is IntBuffer -> target.put(ints)
            is LongBuffer -> target.put(longs)
            is ShortBuffer -> target.put(shorts)
        }
    }

    private fun rewind() {
        bytes.rewind()
        floats.rewind()
        ints.rewind()
        longs.rewind()
        shorts.rewind()
    }

    /** The view that has the elements of `value`, if those are the tensor's. */
    private fun viewFor(value: Any): Buffer {
        val view = when (value) {
            is ByteBuffer -> bytes
            is ByteArray, is Byte -> bytes.takeIf { type == DataType.INT8 || type == DataType.UINT8 }
            is BooleanArray, is Boolean -> bytes.takeIf { type == DataType.BOOL }
            is FloatBuffer, is FloatArray, is Float -> floats.takeIf { type == DataType.FLOAT32 }
            is IntBuffer, is IntArray, is Int -> ints.takeIf { type == DataType.INT32 }
            is LongBuffer, is LongArray, is Long -> longs.takeIf { type == DataType.INT64 }
            is ShortBuffer, is ShortArray, is Short -> shorts.takeIf { type == DataType.INT16 }
            else -> null
        }
        return requireNotNull(view) { "$name holds $type, which a ${value.javaClass.simpleName} does not" }
    }

    /** Gives `visit` each innermost array of `value`, which must have the tensor's shape from `axis` on. */
    private fun rows(value: Any, axis: Int, visit: (Any) -> Unit) {
        val isArray = value.javaClass.isArray
        val fits = when {
            isArray -> shape.getOrNull(axis) == lengthOf(value) && (value is Array<*> || axis == shape.lastIndex)
            else -> axis == shape.size
        }
        require(fits) { "$name has the shape ${shape.contentToString()}, which the array does not" }
        if (value is Array<*>) return value.forEach { rows(requireNotNull(it), axis + 1, visit) }
        viewFor(value)
        visit(value)
    }

    private fun put(row: Any) {
        when (row) {
            is ByteArray -> bytes.put(row)
            is FloatArray -> floats.put(row)
            is IntArray -> ints.put(row)
            is LongArray -> longs.put(row)
            is ShortArray -> shorts.put(row)
            is BooleanArray -> row.forEach(::put)
            is Boolean -> bytes.put(if (row) 1 else 0)
            is Byte -> bytes.put(row)
            is Float -> floats.put(row)
            is Int -> ints.put(row)
            is Long -> longs.put(row)
            is Short -> shorts.put(row)
        }
    }

    private fun get(row: Any) {
        when (row) {
            is ByteArray -> bytes.get(row)
            is FloatArray -> floats.get(row)
            is IntArray -> ints.get(row)
            is LongArray -> longs.get(row)
            is ShortArray -> shorts.get(row)
            is BooleanArray -> row.indices.forEach { row[it] = bytes.get() != 0.toByte() }
            else -> throw IllegalArgumentException("a number cannot be written to: give $name a buffer")
        }
    }
}

private fun lengthOf(array: Any) = java.lang.reflect.Array.getLength(array)

/** The dimensions of nested arrays, going by their first items. */
internal fun shapeOf(value: Any?): IntArray = when {
    value == null || !value.javaClass.isArray -> IntArray(0)
    else -> intArrayOf(lengthOf(value)) + shapeOf((value as? Array<*>)?.firstOrNull())
}
