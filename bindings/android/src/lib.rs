//! The functions of `kotlin/flatling/Native.kt`.
//!
//! Kotlin reads and writes the tensors in place, through direct buffers. It holds the interpreter's lock during
//! each call, and never passes a handle that is closed.
#![allow(unsafe_code, non_snake_case)]

use std::error::Error;
use std::slice;

use flatling_runtime::Shape;
use flatling_runtime::owned::{Model, Options, OwnedInterpreter, Signature, TensorId};
use jni::objects::{JByteBuffer, JClass, JIntArray, JObject};
use jni::refs::Global;
use jni::strings::{JNIStr, JNIString};
use jni::sys::{jboolean, jfloat, jint, jlong, jobject};
use jni::{Env, EnvUnowned, Outcome, jni_str};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BAD_ARGUMENT: &JNIStr = jni_str!("java/lang/IllegalArgumentException");
const BAD_STATE: &JNIStr = jni_str!("java/lang/IllegalStateException");

/// Runs `work`, and throws its error or its panic as `exception`.
fn guard<T: Default>(mut env: EnvUnowned, exception: &JNIStr, work: impl FnOnce(&mut Env) -> Result<T>) -> T {
    let message = match env.with_env(work).into_outcome() {
        Outcome::Ok(value) => return value,
        Outcome::Err(error) => error.to_string(),
        Outcome::Panic(_) => "a fault in flatling stopped this call".into(),
    };
    // If the JVM has thrown already, that exception stands.
    _ = env.with_env(|env| {
        if env.exception_check() { Ok(()) } else { env.throw_new(exception, JNIString::new(message)) }
    });
    T::default()
}

struct DirectBuffer {
    bytes: &'static [u8],
    _reference: Global<JByteBuffer<'static>>,
}

impl AsRef<[u8]> for DirectBuffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

#[unsafe(export_name = "Java_flatling_Native_open")]
unsafe extern "system" fn open(env: EnvUnowned, _: JClass, file: JByteBuffer, threads: jint) -> jlong {
    guard(env, BAD_ARGUMENT, |env| {
        let (address, len) = (env.get_direct_buffer_address(&file)?, env.get_direct_buffer_capacity(&file)?);
        // SAFETY: the reference keeps the buffer's memory, and the caller leaves that unchanged.
        let bytes = unsafe { slice::from_raw_parts(address, len) };
        let model = Model::new(DirectBuffer { bytes, _reference: env.new_global_ref(&file)? })?;
        let options = Options { threads: threads.try_into().unwrap_or(1), ..Options::default() };
        Ok(Box::into_raw(Box::new(OwnedInterpreter::unprepared(model, options)?)).expose_provenance()
            as jlong)
    })
}

fn pointer(handle: jlong) -> *mut OwnedInterpreter {
    std::ptr::with_exposed_provenance_mut(handle as usize)
}

#[unsafe(export_name = "Java_flatling_Native_close")]
unsafe extern "system" fn close(_: EnvUnowned, _: JClass, handle: jlong) {
    // SAFETY: the handle came from `open`, and is not used again.
    drop(unsafe { Box::from_raw(pointer(handle)) });
}

/// Exports functions whose first argument is a handle.
macro_rules! methods {
    ($($name:ident($env:pat, $this:ident $(, $argument:ident: $type:ty)*) -> $result:ty, $exception:ident $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_flatling_Native_", stringify!($name)))]
        unsafe extern "system" fn $name(env: EnvUnowned, _: JClass, handle: jlong, $($argument: $type),*) -> $result {
            // SAFETY: the handle is open, and Kotlin holds its lock.
            let $this = unsafe { &mut *pointer(handle) };
            guard(env, $exception, |$env| $body)
        }
    )*};
}

fn signature(interpreter: &OwnedInterpreter, position: jint) -> Result<&Signature> {
    Ok(interpreter.model().signatures().get(position as usize).ok_or("the model has no such signature")?)
}

fn id(interpreter: &OwnedInterpreter, position: jint, index: jint) -> Result<TensorId> {
    Ok(TensorId { subgraph: signature(interpreter, position)?.subgraph, index })
}

fn named(signature: &Signature, outputs: jboolean) -> &[(String, TensorId)] {
    if outputs { &signature.named_outputs } else { &signature.named_inputs }
}

fn ints(env: &mut Env, values: impl IntoIterator<Item = jint>) -> Result<jobject> {
    let values = Vec::from_iter(values);
    let array = JIntArray::new(env, values.len())?;
    array.set_region(env, 0, &values)?;
    Ok(array.into_raw())
}

fn text(env: &mut Env, text: Option<&str>) -> Result<jobject> {
    Ok(text.map(|text| env.new_string(text)).transpose()?.map_or(JObject::null(), JObject::from).into_raw())
}

methods! {
    prepare(_, this) -> (), BAD_STATE { Ok(this.prepare()?) }
    invoke(_, this, position: jint) -> (), BAD_STATE { Ok(this.invoke_signature(position as usize, None)?) }
    reset(_, this) -> (), BAD_STATE { Ok(this.reset()?) }

    signatures(_, this) -> jint, BAD_STATE { Ok(this.model().signatures().len() as jint) }
    key(env, this, position: jint) -> jobject, BAD_ARGUMENT { text(env, signature(this, position)?.key.as_deref()) }
    ports(env, this, outputs: jboolean) -> jobject, BAD_STATE {
        let main = signature(this, 0)?;
        ints(env, if outputs { &main.outputs } else { &main.inputs }.iter().map(|id| id.index))
    }
    namedPorts(env, this, position: jint, outputs: jboolean) -> jobject, BAD_ARGUMENT {
        ints(env, named(signature(this, position)?, outputs).iter().map(|(_, id)| id.index))
    }
    portName(env, this, position: jint, outputs: jboolean, port: jint) -> jobject, BAD_ARGUMENT {
        text(env, named(signature(this, position)?, outputs).get(port as usize).map(|(name, _)| &**name))
    }

    name(env, this, position: jint, index: jint) -> jobject, BAD_ARGUMENT {
        text(env, Some(this.details(id(this, position, index)?)?.name))
    }
    dtype(env, this, position: jint, index: jint) -> jobject, BAD_ARGUMENT {
        text(env, Some(this.buffer(id(this, position, index)?)?.dtype().name()))
    }
    shape(env, this, position: jint, index: jint) -> jobject, BAD_ARGUMENT {
        ints(env, this.buffer(id(this, position, index)?)?.shape().iter().map(|&dim| dim as jint))
    }
    shapeSignature(env, this, position: jint, index: jint) -> jobject, BAD_ARGUMENT {
        ints(env, this.details(id(this, position, index)?)?.shape_signature())
    }
    scale(_, this, position: jint, index: jint) -> jfloat, BAD_ARGUMENT {
        Ok(this.details(id(this, position, index)?)?.scale_and_zero_point().0)
    }
    zeroPoint(_, this, position: jint, index: jint) -> jint, BAD_ARGUMENT {
        Ok(this.details(id(this, position, index)?)?.scale_and_zero_point().1)
    }
    buffer(env, this, position: jint, index: jint) -> jobject, BAD_ARGUMENT {
        let buffer = this.buffer_mut(id(this, position, index)?)?;
        // SAFETY: Kotlin drops the view before it resizes, prepares or closes.
        Ok(unsafe { env.new_direct_byte_buffer(buffer.as_mut_ptr(), buffer.len()) }?.into_raw())
    }
    resize(env, this, position: jint, index: jint, dims: JIntArray, strict: jboolean) -> (), BAD_ARGUMENT {
        let mut numbers = vec![0; dims.len(env)?];
        dims.get_region(env, 0, &mut numbers)?;
        let (id, shape) = (id(this, position, index)?, Shape::from_signed(numbers.into_iter().map(i64::from))?);
        Ok(if strict { this.resize_strictly(id, shape) } else { this.resize(id, shape) }?)
    }
}
