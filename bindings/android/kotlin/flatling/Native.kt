package flatling

import java.nio.ByteBuffer

/** The functions of `libflatling_jni`. A tensor is known by its signature's position and its own index. */
internal object Native {
    init {
        System.loadLibrary("flatling_jni")
    }

    @JvmStatic external fun open(file: ByteBuffer, threads: Int): Long
    @JvmStatic external fun close(handle: Long)
    @JvmStatic external fun prepare(handle: Long)
    @JvmStatic external fun invoke(handle: Long, signature: Int)
    @JvmStatic external fun reset(handle: Long)

    @JvmStatic external fun signatures(handle: Long): Int
    @JvmStatic external fun key(handle: Long, signature: Int): String?
    @JvmStatic external fun ports(handle: Long, outputs: Boolean): IntArray
    @JvmStatic external fun namedPorts(handle: Long, signature: Int, outputs: Boolean): IntArray
    @JvmStatic external fun portName(handle: Long, signature: Int, outputs: Boolean, port: Int): String

    @JvmStatic external fun name(handle: Long, signature: Int, index: Int): String
    @JvmStatic external fun dtype(handle: Long, signature: Int, index: Int): String
    @JvmStatic external fun shape(handle: Long, signature: Int, index: Int): IntArray
    @JvmStatic external fun shapeSignature(handle: Long, signature: Int, index: Int): IntArray
    @JvmStatic external fun scale(handle: Long, signature: Int, index: Int): Float
    @JvmStatic external fun zeroPoint(handle: Long, signature: Int, index: Int): Int
    @JvmStatic external fun buffer(handle: Long, signature: Int, index: Int): ByteBuffer
    @JvmStatic external fun resize(handle: Long, signature: Int, index: Int, dims: IntArray, strict: Boolean)
}
