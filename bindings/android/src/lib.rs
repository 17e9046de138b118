//! The functions of `kotlin/flatling/Native.kt`.
//!
//! Kotlin reads and writes the tensors in place, through direct buffers. It holds the interpreter's lock during
//! each call, and never passes a handle that is closed.
#![allow(unsafe_code, non_snake_case)]

use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::slice;

use flatling_runtime::Shape;
use flatling_runtime::owned::{Model, Options, OwnedInterpreter, Signature, TensorId};
use jni::JNIEnv;
use jni::objects::{GlobalRef, JByteBuffer, JClass, JIntArray, JObject};
use jni::sys::{jboolean, jfloat, jint, jlong, jobject};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BAD_ARGUMENT: &str = "java/lang/IllegalArgumentException";
const BAD_STATE: &str = "java/lang/IllegalStateException";

/// Runs `work`, and throws its error or its panic as `exception`.
fn guard<T: Default>(env: &mut JNIEnv, exception: &str, work: impl FnOnce(&mut JNIEnv) -> Result<T>) -> T {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(env)));
    outcome.unwrap_or_else(|_| Err("a fault in flatling stopped this call".into())).unwrap_or_else(|error| {
        // If the JVM has thrown already, that exception stands.
        if !env.exception_check().unwrap_or(true) {
            _ = env.throw_new(exception, error.to_string());
        }
        T::default()
    })
}

struct DirectBuffer {
    bytes: &'static [u8],
    _reference: GlobalRef,
}

impl AsRef<[u8]> for DirectBuffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

#[unsafe(export_name = "Java_flatling_Native_open")]
unsafe extern "system" fn open(mut env: JNIEnv, _: JClass, file: JByteBuffer, threads: jint) -> jlong {
    guard(&mut env, BAD_ARGUMENT, |env| {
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
unsafe extern "system" fn close(_: JNIEnv, _: JClass, handle: jlong) {
    // SAFETY: the handle came from `open`, and is not used again.
    drop(unsafe { Box::from_raw(pointer(handle)) });
}

/// Exports functions whose first argument is a handle.
macro_rules! methods {
    ($($name:ident($env:pat, $this:ident $(, $argument:ident: $type:ty)*) -> $result:ty, $exception:ident $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_flatling_Native_", stringify!($name)))]
        unsafe extern "system" fn $name(mut env: JNIEnv, _: JClass, handle: jlong, $($argument: $type),*) -> $result {
            // SAFETY: the handle is open, and Kotlin holds its lock.
            let $this = unsafe { &mut *pointer(handle) };
            guard(&mut env, $exception, |$env| $body)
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
    if outputs == 0 { &signature.named_inputs } else { &signature.named_outputs }
}

fn ints(env: &JNIEnv, values: impl IntoIterator<Item = jint>) -> Result<jobject> {
    let values = Vec::from_iter(values);
    let array = env.new_int_array(values.len() as jint)?;
    env.set_int_array_region(&array, 0, &values)?;
    Ok(array.into_raw())
}

fn text(env: &JNIEnv, text: Option<&str>) -> Result<jobject> {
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
        ints(env, if outputs == 0 { &main.inputs } else { &main.outputs }.iter().map(|id| id.index))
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
        let mut numbers = vec![0; env.get_array_length(&dims)? as usize];
        env.get_int_array_region(&dims, 0, &mut numbers)?;
        let (id, shape) = (id(this, position, index)?, Shape::from_signed(numbers.into_iter().map(i64::from))?);
        Ok(if strict == 0 { this.resize(id, shape) } else { this.resize_strictly(id, shape) }?)
    }
}
