//! Typed indices of forms, registers, classes and the other things that a description declares.

/// One form of an instruction: one syntax and one encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FormId(pub u16);

/// A register. Every class that holds a register gives it this one number, whatever its code there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u16);

/// A class of registers, names or immediates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u16);

/// A condition on features.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Condition(pub u16);

/// A set of forms with their own bits and syntax.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u8);

/// An expression modifier, such as `%hi(x)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModifierId(pub u8);

/// An attribute, built in or declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttributeId(pub u16);

macro_rules! indices {
    ($($id:ty),*) => {$(
        impl $id {
            /// The position of the row that this id names.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices!(FormId, Register, ClassId, Condition);
indices!(SpaceId, ModifierId, AttributeId);

impl Condition {
    /// The most distinct conditions that a description can have.
    pub const CAPACITY: usize = 8192;
    /// The condition that holds on every CPU.
    pub const ALWAYS: Self = Self(0);
}

impl SpaceId {
    /// The space of the forms that stand in no `space` block.
    pub const MAIN: Self = Self(0);
}
