package example

import flatling.DataType
import flatling.Interpreter
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.math.roundToInt

/**
 * Classifies images with a float32, int8 or uint8 model whose input is `[1, height, width, 1 or 3]`.
 * It uses nothing of Android's, so it also runs on a desktop.
 *
 * @param normalize turns a colour from 0 to 255 into the number that the model was trained on.
 */
class ImageClassifier(private val interpreter: Interpreter, private val normalize: (Int) -> Float) {
    private val input = interpreter.getInputTensor(0)
    private val output = interpreter.getOutputTensor(0)
    private val image = ByteBuffer.allocateDirect(input.numBytes()).order(ByteOrder.nativeOrder())

    val height = input.shape()[1]
    val width = input.shape()[2]

    /** The score of each class for [width] by [height] ARGB pixels, as `Bitmap.getPixels` gives them. */
    fun classify(pixels: IntArray): FloatArray {
        val (scale, zeroPoint) = input.quantizationParams()
        val (type, isGrey) = input.dataType() to (input.shape()[3] == 1)
        val range = if (type == DataType.INT8) -128..127 else 0..255
        fun put(colour: Int) = when (type) {
            DataType.FLOAT32 -> image.putFloat(normalize(colour))
            else -> image.put(((normalize(colour) / scale).roundToInt() + zeroPoint).coerceIn(range).toByte())
        }
        image.rewind()
        for (pixel in pixels) {
            val (red, green, blue) = intArrayOf(pixel shr 16 and 255, pixel shr 8 and 255, pixel and 255)
            if (isGrey) put((red + green + blue) / 3) else intArrayOf(red, green, blue).forEach { put(it) }
        }
        interpreter.run(image, null)
        return scores()
    }

    private fun scores(): FloatArray {
        val (scale, zeroPoint) = output.quantizationParams()
        val (type, bytes) = output.dataType() to output.asReadOnlyBuffer()
        return FloatArray(output.numElements()) {
            when (type) {
                DataType.FLOAT32 -> bytes.getFloat()
                DataType.INT8 -> scale * (bytes.get() - zeroPoint)
                else -> scale * (bytes.get().toUByte().toInt() - zeroPoint)
            }
        }
    }
}
