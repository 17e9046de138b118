package flatling

import java.io.Closeable
import java.io.File
import java.io.FileInputStream
import java.nio.ByteBuffer
import java.nio.channels.FileChannel

/**
 * Runs a `.tflite` model on the CPU, with the methods of LiteRT's interpreter.
 *
 * A direct or mapped [model] is used in place, and must not change until [close]. Any thread may call an
 * interpreter; calls take turns.
 */
class Interpreter @JvmOverloads constructor(model: ByteBuffer, options: Options? = null) : Closeable {
    /** Maps [file] into memory. */
    @JvmOverloads
    constructor(file: File, options: Options? = null) :
        this(FileInputStream(file).channel.use { it.map(FileChannel.MapMode.READ_ONLY, 0, it.size()) }, options)

    /** How to run a model. */
    class Options {
        /** The most threads for one invocation. Less than 1 means 1. */
        @set:JvmName("assignNumThreads")
        var numThreads: Int = 1

        fun setNumThreads(count: Int): Options = apply { numThreads = count }
    }

    private inner class Signature(val position: Int) {
        val key = Native.key(handle, position)
        val inputs = named(outputs = false)
        val outputs = named(outputs = true)

        private fun named(outputs: Boolean) = Native.namedPorts(handle, position, outputs).withIndex()
            .associate { (port, index) -> Native.portName(handle, position, outputs, port) to tensor(position, index) }
    }

    private var handle = Native.open(
        if (model.isDirect) model else ByteBuffer.allocateDirect(model.capacity()).put(model.duplicate().apply { clear() }),
        options?.numThreads ?: 1,
    )
    private var isPrepared = false
    private val tensors = HashMap<Pair<Int, Int>, Tensor>()
    private val inputs = Native.ports(handle, false).map { tensor(0, it) }
    private val outputs = Native.ports(handle, true).map { tensor(0, it) }
    private val signatures = List(Native.signatures(handle)) { Signature(it) }.filter { it.key != null }

    val inputTensorCount: Int get() = inputs.size
    val outputTensorCount: Int get() = outputs.size
    val signatureKeys: Array<String> get() = signatures.mapNotNull { it.key }.toTypedArray()

    /** How long the last invocation took, without the copying of its inputs and outputs. */
    var lastNativeInferenceDurationNanoseconds: Long? = null
        private set

    /**
     * Runs a model with one input and one output. Each is a `java.nio` buffer, or an array of the tensor's type
     * and shape. An input array of another shape resizes the input. A null output is not copied.
     */
    @Synchronized
    fun run(input: Any, output: Any?) {
        require(inputs.size == 1) { "the model has ${inputs.size} inputs: use runForMultipleInputsOutputs" }
        write(inputs[0], input)
        invoke(0)
        output?.let { at(outputs, 0).memory().copyTo(it) }
    }

    /** Like [run], with every input in order, and the wanted outputs by their positions. */
    @Synchronized
    fun runForMultipleInputsOutputs(inputs: Array<out Any>, outputs: Map<Int, Any?>) {
        require(inputs.size == this.inputs.size) { "the model has ${this.inputs.size} inputs, not ${inputs.size}" }
        inputs.forEachIndexed { position, input -> write(this.inputs[position], input) }
        invoke(0)
        for ((position, output) in outputs) output?.let { at(this.outputs, position).memory().copyTo(it) }
    }

    /** Like [run], by the names in a signature. The key can be left out if the model has only one. */
    @Synchronized
    @JvmOverloads
    fun runSignature(inputs: Map<String, Any>, outputs: Map<String, Any?>, signatureKey: String? = null) {
        val signature = signature(signatureKey)
        require(inputs.keys == signature.inputs.keys) { "the signature takes ${signature.inputs.keys}, not ${inputs.keys}" }
        for ((name, input) in inputs) write(named(signature.inputs, name), input)
        invoke(signature.position)
        for ((name, output) in outputs) output?.let { named(signature.outputs, name).memory().copyTo(it) }
    }

    /** Gives an input another shape. If [strict], only dimensions that are -1 in its signature may change. */
    @Synchronized
    @JvmOverloads
    fun resizeInput(position: Int, dims: IntArray, strict: Boolean = false) = at(inputs, position).resize(dims, strict)

    /** Plans for the inputs' present shapes, which gives the outputs theirs. Running does that too. */
    @Synchronized
    fun allocateTensors() {
        if (!isPrepared) {
            forgetPlan()
            Native.prepare(handle())
            isPrepared = true
        }
    }

    /** Puts all state back to how it was before the first invocation. */
    @Synchronized
    fun resetVariableTensors() = Native.reset(handle())

    /** An input of the main graph. */
    fun getInputTensor(position: Int): Tensor = at(inputs, position)

    /** An output of the main graph. */
    fun getOutputTensor(position: Int): Tensor = at(outputs, position)

    /** The position of the input whose tensor has this name. */
    fun getInputIndex(name: String): Int = named(inputs.indices.associateBy { inputs[it].name() }, name)

    /** The position of the output whose tensor has this name. */
    fun getOutputIndex(name: String): Int = named(outputs.indices.associateBy { outputs[it].name() }, name)

    /** The names of a signature's inputs. Here and below, a null key stands for the only signature. */
    fun getSignatureInputs(signatureKey: String?): Array<String> = signature(signatureKey).inputs.keys.toTypedArray()

    /** The names of a signature's outputs. */
    fun getSignatureOutputs(signatureKey: String?): Array<String> = signature(signatureKey).outputs.keys.toTypedArray()

    /** An input, by its name in a signature. */
    fun getInputTensorFromSignature(name: String, signatureKey: String?): Tensor = named(signature(signatureKey).inputs, name)

    /** An output, by its name in a signature. */
    fun getOutputTensorFromSignature(name: String, signatureKey: String?): Tensor = named(signature(signatureKey).outputs, name)

    /** Frees the runtime's memory, which the garbage collector does not. */
    @Synchronized
    override fun close() {
        forgetPlan()
        if (handle != 0L) Native.close(handle)
        handle = 0
    }

    internal fun handle(): Long = handle.also { check(it != 0L) { "the interpreter is closed" } }

    /** Call this before anything that may move a tensor's memory. */
    internal fun forgetPlan() {
        isPrepared = false
        tensors.values.forEach { it.forgetMemory() }
    }

    private fun write(tensor: Tensor, value: Any) {
        if (value.javaClass.isArray) tensor.resize(shapeOf(value), strict = false)
        tensor.memory().copyFrom(value)
    }

    private fun invoke(signature: Int) {
        allocateTensors()
        val start = System.nanoTime()
        Native.invoke(handle, signature)
        lastNativeInferenceDurationNanoseconds = System.nanoTime() - start
    }

    private fun tensor(signature: Int, index: Int) = tensors.getOrPut(signature to index) { Tensor(this, signature, index) }

    private fun signature(key: String?): Signature =
        requireNotNull(if (key == null) signatures.singleOrNull() else signatures.find { it.key == key }) {
            "the key must be one of the model's signatures: ${signatureKeys.asList()}"
        }

    private fun at(list: List<Tensor>, position: Int) =
        requireNotNull(list.getOrNull(position)) { "position $position is not below ${list.size}" }

    private fun <T : Any> named(all: Map<String, T>, name: String) = requireNotNull(all[name]) { "$name is not among ${all.keys}" }
}
