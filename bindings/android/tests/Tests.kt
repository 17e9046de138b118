// Uses the interpreter as apps use LiteRT's. Run it in the repository's top folder.

import example.ImageClassifier
import flatling.DataType
import flatling.Interpreter
import java.io.File
import java.nio.ByteBuffer
import java.nio.FloatBuffer
import java.nio.IntBuffer

private val digits = File("no_std_example/model/digits.tflite")

private inline fun <reified E : Exception> refuses(words: String, action: () -> Unit) {
    val error = runCatching(action).exceptionOrNull()
    check(error is E && words in error.message!!) { "expected '$words', but got $error" }
}

private fun classifiesImages(interpreter: Interpreter) = interpreter.use {
    val classifier = ImageClassifier(interpreter) { colour -> colour / 255f * 16 }
    val samples = File("no_std_example/model/samples.bin").readBytes().asList().chunked(65)
    val correct = samples.count { sample ->
        val scores = classifier.classify(IntArray(64) { sample[it] * 255 / 16 * 0x010101 })
        scores.indices.maxBy { scores[it] } == sample[64].toInt()
    }
    check(correct >= 95 && interpreter.lastNativeInferenceDurationNanoseconds!! > 0)
}

private fun describesTensors() = Interpreter(digits).use { interpreter ->
    val scores = interpreter.getOutputTensor(interpreter.getOutputIndex("scores"))
    check(interpreter.inputTensorCount == 1 && interpreter.signatureKeys.asList() == listOf("serving_default"))
    check(scores.dataType() == DataType.INT8 && scores.shape().asList() == listOf(1, 10) && scores.numBytes() == 10)
    check(scores.quantizationParams().scale == 1 / 256f && scores.quantizationParams().zeroPoint == -128)
}

private fun resizesToFitArraysAndOnRequest() = Interpreter(File("bindings/fixtures/pools.tflite")).use { interpreter ->
    val images = Array(2) { image -> Array(2) { y -> Array(3) { x -> floatArrayOf(image * 6f + y * 3 + x) } } }
    val maxima = Array(2) { FloatArray(2) }
    interpreter.run(images, maxima)
    check(maxima.flatMap { it.asList() } == listOf(4f, 5f, 10f, 11f))

    interpreter.resizeInput(0, intArrayOf(1, 1, 4, 1), strict = true)
    val results = FloatBuffer.allocate(2)
    interpreter.runForMultipleInputsOutputs(arrayOf(FloatBuffer.allocate(4).put(floatArrayOf(1f, 2f, 4f, 3f))), mapOf(0 to results))
    check(results.array().asList() == listOf(2f, 4f))
    refuses<IllegalArgumentException>("rewind") { interpreter.run(FloatBuffer.allocate(4), results) }
    refuses<IllegalArgumentException>("-1") { interpreter.resizeInput(0, intArrayOf(1, 1, 1, 2), strict = true) }
}

private fun signaturesShareTheirState() = Interpreter(File("bindings/fixtures/ledger.tflite")).use { interpreter ->
    fun add(amount: Float) =
        FloatArray(1).also { interpreter.runSignature(mapOf("amount" to floatArrayOf(amount)), mapOf("total" to it), "add") }[0]
    check(add(2f) == 12f)
    val (scaled, count) = FloatArray(2) to IntBuffer.allocate(1)
    val inputs = mapOf("values" to floatArrayOf(1f, 2f), "offset" to floatArrayOf(1f))
    interpreter.runSignature(inputs, mapOf("scaled" to scaled, "count" to count), "scale")
    check(scaled.asList() == listOf(13f, 25f) && count[0] == 2)
    interpreter.resetVariableTensors()
    check(add(1f) == 11f)
    refuses<IllegalArgumentException>("[add, scale]") { interpreter.runSignature(inputs, mapOf()) }
}

private fun misuseThrows() {
    refuses<IllegalArgumentException>("not a .tflite file") { Interpreter(ByteBuffer.allocate(16)) }
    val (interpreter, image) = Interpreter(digits) to ByteBuffer.allocate(64)
    val input = interpreter.getInputTensor(0)
    refuses<IllegalArgumentException>("64, not 63") { interpreter.run(ByteBuffer.allocate(63), null) }
    refuses<IllegalArgumentException>("INT8") { interpreter.run(FloatBuffer.allocate(64), null) }
    refuses<IllegalArgumentException>("[1, 10]") { interpreter.run(image, ByteArray(10)) }
    refuses<IllegalStateException>("CONV_2D") { interpreter.run(ByteArray(3), null) }
    repeat(2) { interpreter.close() }
    refuses<IllegalStateException>("closed") { interpreter.run(image, null) }
    refuses<IllegalStateException>("closed") { input.asReadOnlyBuffer() }
}

fun main() {
    classifiesImages(Interpreter(digits, Interpreter.Options().setNumThreads(2)))
    classifiesImages(Interpreter(ByteBuffer.wrap(digits.readBytes())))
    describesTensors()
    resizesToFitArraysAndOnRequest()
    signaturesShareTheirState()
    misuseThrows()
    println("Kotlin: ok")
}
