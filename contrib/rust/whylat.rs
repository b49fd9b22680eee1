//! Marks for `whylat trace` and `whylat watch`. Copy this file into your project.
//! It links libwhylat-mark.so. SPDX-License-Identifier: MIT

use std::os::raw::c_char;

/// Times a stretch until it is dropped, also by a panic. It cannot move to another thread.
#[repr(C)]
pub struct Span {
    track: *mut u8,
    start_ns: u64,
}

#[link(name = "whylat-mark")]
extern "C" {
    fn whylat_mark_begin(span: *mut Span, name: *const c_char);
    fn whylat_mark_end(span: *mut Span);
}

impl Span {
    /// The name is cut at 119 bytes.
    #[must_use]
    pub fn begin(name: &str) -> Span {
        let mut text = [0u8; 120];
        let length = name.len().min(text.len() - 1);
        let mut span = Span { track: std::ptr::null_mut(), start_ns: 0 };

        text[..length].copy_from_slice(&name.as_bytes()[..length]);
        unsafe { whylat_mark_begin(&mut span, text.as_ptr().cast()) };
        span
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        unsafe { whylat_mark_end(self) }
    }
}
