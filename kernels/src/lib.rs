//! What runs on the device.
#![no_std]

pub mod library;
