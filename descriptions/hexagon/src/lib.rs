//! Qualcomm Hexagon for isagen.
