// For each model, prints the fewest nanoseconds to set the input, invoke, and copy the output.

import flatling.Interpreter
import java.io.File
import java.nio.ByteBuffer
import kotlin.system.measureNanoTime

private const val CALLS = 20

fun main(paths: Array<String>) {
    for (path in paths) Interpreter(File(path)).use { interpreter ->
        val input = ByteBuffer.allocateDirect(interpreter.getInputTensor(0).numBytes())
        val output = ByteBuffer.allocateDirect(interpreter.getOutputTensor(0).numBytes())
        val end = System.nanoTime() + 1_000_000_000
        var least = Long.MAX_VALUE
        while (System.nanoTime() < end) {
            least = minOf(least, measureNanoTime { repeat(CALLS) { interpreter.run(input, output.rewind()) } })
        }
        println(least.toDouble() / CALLS)
    }
}
