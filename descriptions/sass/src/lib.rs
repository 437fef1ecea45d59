//! NVIDIA SASS for isagen.
