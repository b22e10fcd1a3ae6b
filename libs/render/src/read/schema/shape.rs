//! The building blocks of the schema tables.

/// The type of a JSON value.
pub(crate) enum Shape {
    String,
    Boolean,
    Integer,
    /// Any value. Only its presence is recorded.
    Opaque,
    Object(&'static [Field]),
    List(&'static Shape),
}

/// One key of a mapping.
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    /// The first minor version of Ignition that has this field. The major version is that of the
    /// config being read, so in a table that 2.x and 3.x share, 1 stands for both 2.1 and 3.1.
    pub(crate) since_minor: u8,
}

impl Field {
    const fn new(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            shape,
            since_minor: 0,
        }
    }

    pub(super) const fn since(mut self, minor: u8) -> Self {
        self.since_minor = minor;
        self
    }
}

pub(super) const fn string(name: &'static str) -> Field {
    Field::new(name, Shape::String)
}

pub(super) const fn boolean(name: &'static str) -> Field {
    Field::new(name, Shape::Boolean)
}

pub(super) const fn integer(name: &'static str) -> Field {
    Field::new(name, Shape::Integer)
}

pub(super) const fn opaque(name: &'static str) -> Field {
    Field::new(name, Shape::Opaque)
}

pub(super) const fn object(name: &'static str, fields: &'static [Field]) -> Field {
    Field::new(name, Shape::Object(fields))
}

pub(super) const fn list(name: &'static str, item: &'static Shape) -> Field {
    Field::new(name, Shape::List(item))
}

pub(super) const fn strings(name: &'static str) -> Field {
    list(name, &Shape::String)
}
