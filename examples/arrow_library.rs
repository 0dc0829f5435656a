//! A C library that takes and gives Arrow data. `scripts/check_arrow.py` calls it from Python.
//!
//! Each function returns null, or a message to be freed with [`snowq_free_message`]. It takes over
//! its input structs whether or not it succeeds, and fills its output structs only if it does.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};

use snowq::format::arrow::ffi::{self, FFI_ArrowArray, FFI_ArrowArrayStream, FFI_ArrowSchema};
use snowq::{DynQuery, ExecutionContext};

/// Copies a struct array into a table and back, in place.
///
/// # Safety
/// The two pointers must be to an array and its schema, as the C Data Interface defines them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn snowq_copy(
    array: *mut FFI_ArrowArray,
    schema: *mut FFI_ArrowSchema,
) -> *mut c_char {
    // SAFETY: the caller vouches for both structs. Once moved out, they can be overwritten.
    message_of(|| unsafe {
        let table =
            ffi::import_table(FFI_ArrowArray::from_raw(array), FFI_ArrowSchema::from_raw(schema))?;
        let copy = ffi::export_table(&table)?;
        array.write(copy.0);
        schema.write(copy.1);
        Ok(())
    })
}

/// Reads `stream` as the table `t`, and puts the result of the query `text` in its place.
///
/// # Safety
/// `text` must be a C string, and `stream` a stream as the C Stream Interface defines it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn snowq_query(
    text: *const c_char,
    stream: *mut FFI_ArrowArrayStream,
) -> *mut c_char {
    // SAFETY: the caller vouches for both pointers.
    let (text, input) = unsafe { (CStr::from_ptr(text), FFI_ArrowArrayStream::from_raw(stream)) };
    message_of(|| {
        let table = ffi::import_stream(input)?;
        let query = DynQuery::parse(text.to_str()?, [("t", table.into())])?;
        let output = ffi::export_stream(query.batches(&ExecutionContext::new())?)?;
        // SAFETY: the stream that was there has been moved out.
        unsafe { stream.write(output) };
        Ok(())
    })
}

/// Frees a message.
///
/// # Safety
/// `message` must be one that this library returned, not null and not yet freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn snowq_free_message(message: *mut c_char) {
    // SAFETY: `message_of` made it with `into_raw`.
    drop(unsafe { CString::from_raw(message) });
}

fn message_of(work: impl FnOnce() -> Result<(), Box<dyn std::error::Error>>) -> *mut c_char {
    let Err(error) = work() else { return std::ptr::null_mut() };
    CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default().into_raw()
}
