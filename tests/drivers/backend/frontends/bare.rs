//! Rust without `core`, which compiles for a target whose libraries are not installed.

#![feature(no_core, lang_items)]
#![no_core]
#![allow(internal_features)]

#[lang = "pointee_sized"]
pub trait PointeeSized {}
#[lang = "meta_sized"]
pub trait MetaSized: PointeeSized {}
#[lang = "sized"]
pub trait Sized: MetaSized {}
#[lang = "copy"]
pub trait Copy {}
#[lang = "freeze"]
pub unsafe trait Freeze {}

impl Copy for u32 {}

pub struct Pair(u32, u32);

extern "Rust" {
    fn next(value: u32, pair: &Pair) -> u32;
}

pub fn twice(value: u32, pair: &Pair) -> u32 {
    unsafe { next(next(value, pair), pair) }
}
