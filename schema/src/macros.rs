//! What the declarations in `generated.rs` expand to.

macro_rules! enumeration {
    ($(#[$doc:meta])* $name:ident: $repr:ty {
        $first:ident = $first_value:literal $first_text:literal,
        $($variant:ident = $value:literal $text:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            #[default]
            #[doc = $first_text]
            $first = $first_value,
            $(#[doc = $text] $variant = $value,)*
        }

        impl $name {
            /// The name in capitals, as TFLite's tools print it.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::$first => $first_text,
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.name())
            }
        }

        impl TryFrom<i32> for $name {
            type Error = crate::ReadError;

            fn try_from(value: i32) -> Result<Self, crate::ReadError> {
                match value {
                    $first_value => Ok(Self::$first),
                    $($value => Ok(Self::$variant),)*
                    _ => Err(crate::ReadError::UnknownValue(stringify!($name), value)),
                }
            }
        }

        impl crate::read::Follow<'_> for $name {
            fn follow(file: &[u8], position: usize) -> Result<Self, crate::ReadError> {
                Self::try_from(i32::from(<$repr>::follow(file, position)?))
            }
        }

        #[cfg(feature = "write")]
        impl crate::write::Store for $name {
            fn store(&self, builder: &mut crate::write::Builder) -> crate::write::Stored {
                (*self as $repr).store(builder)
            }
        }
    };
}

macro_rules! view {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $slot:literal $field:ident: $type:ty $(= $default:expr)?;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a>(#[allow(dead_code)] pub(crate) crate::read::Table<'a>);

        impl<'a> crate::read::Follow<'a> for $name<'a> {
            fn follow(file: &'a [u8], position: usize) -> Result<Self, crate::ReadError> {
                crate::read::Table::follow(file, position).map(Self)
            }
        }

        impl<'a> $name<'a> {$(
            $(#[$field_doc])*
            pub fn $field(&self) -> Result<$type, crate::ReadError> {
                view!(@read self.0, $slot $(, $default)?)
            }
        )*}
    };
    (@read $table:expr, $slot:literal, $default:expr) => { $table.get($slot, $default) };
    (@read $table:expr, $slot:literal) => { $table.union($slot) };
}

/// A struct that can be written. A field is left out if it has its default, unless it is `required`.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $slot:literal $field:ident: $type:ty = $default:expr $(, required: $required:literal)?;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        #[cfg(feature = "write")]
        impl crate::write::StoreTable for $name {
            fn store_table(&self, builder: &mut crate::write::Builder) -> crate::write::Offset {
                let fields = [$({
                    let default: $type = $default;
                    let wanted = $($required ||)? self.$field != default;
                    wanted.then(|| ($slot, crate::write::Store::store(&self.$field, builder)))
                },)*];
                crate::write::finish_table(builder, &fields)
            }
        }
    };
}

/// A [`table`] small enough to be read whole, with no allocator.
macro_rules! plain {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $slot:literal $field:ident: $type:ty = $default:expr;)*
    }) => {
        table!($(#[$doc])* $name { $($(#[$field_doc])* $slot $field: $type = $default;)* });

        impl crate::read::Follow<'_> for $name {
            fn follow(file: &[u8], position: usize) -> Result<Self, crate::ReadError> {
                let table = crate::read::Table::follow(file, position)?;
                Ok(Self { $($field: table.get($slot, $default)?,)* })
            }
        }
    };
}

macro_rules! union_tags {
    ($($tag:literal $member:ty;)*) => {$(
        impl<'a> crate::UnionMember<'a> for $member {
            const TAG: u8 = $tag;
        }
    )*};
}

#[cfg(feature = "write")]
macro_rules! owned_union {
    ($(#[$doc:meta])* $name:ident { $($tag:literal $member:ident;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub enum $name {
            /// No table.
            #[default]
            None,
            $(#[doc = concat!("See [`", stringify!($member), "`].")] $member($member),)*
        }

        $(impl From<$member> for $name {
            fn from(table: $member) -> Self {
                Self::$member(table)
            }
        })*

        impl crate::write::Store for $name {
            fn store(&self, builder: &mut crate::write::Builder) -> crate::write::Stored {
                use crate::write::{StoreTable, Stored};
                match self {
                    Self::None => Stored::Byte(0),
                    $(Self::$member(table) => Stored::Union($tag, table.store_table(builder)),)*
                }
            }
        }
    };
}
