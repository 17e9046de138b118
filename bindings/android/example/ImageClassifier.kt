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
class ImageClassifier(private val interpreter: Interpreter, normalize: (Int) -> Float) {
    private val input = interpreter.getInputTensor(0)
    private val output = interpreter.getOutputTensor(0)
    private val image = ByteBuffer.allocate(input.numBytes()).order(ByteOrder.nativeOrder())
    private val isFloat = input.dataType() == DataType.FLOAT32
    private val isGrey = input.shape()[3] == 1

    // What each colour becomes. Working that out for every pixel would take longer than a small model does.
    private val reals = FloatArray(256, normalize)
    private val steps = ByteArray(if (isFloat) 0 else 256) { colour ->
        val (scale, zeroPoint) = input.quantizationParams()
        val range = if (input.dataType() == DataType.INT8) -128..127 else 0..255
        ((reals[colour] / scale).roundToInt() + zeroPoint).coerceIn(range).toByte()
    }

    val height = input.shape()[1]
    val width = input.shape()[2]

    /** The score of each class for [width] by [height] ARGB pixels, as `Bitmap.getPixels` gives them. */
    fun classify(pixels: IntArray): FloatArray {
        require(pixels.size == width * height) { "the model takes $width by $height pixels, not ${pixels.size}" }
        image.rewind()
        for (pixel in pixels) {
            val red = pixel shr 16 and 255
            val green = pixel shr 8 and 255
            val blue = pixel and 255
            if (isGrey) {
                put((red + green + blue) / 3)
            } else {
                put(red)
                put(green)
                put(blue)
            }
        }
        interpreter.run(image, null)
        return scores()
    }

    private fun put(colour: Int) = if (isFloat) image.putFloat(reals[colour]) else image.put(steps[colour])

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
