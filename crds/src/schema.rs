//! OpenAPI schemas that schemars cannot derive, for use with `#[schemars(schema_with = ..)]`.

use schemars::{Schema, SchemaGenerator, json_schema};

/// An object with any fields, which the API server stores without pruning them.
pub(crate) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Like [`any_object`], but the value may also be null.
pub(crate) fn nullable_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true})
}

/// A list of [`any_object`].
pub(crate) fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}

/// A whole number or a string, such as `2` or `"10%"`.
pub(crate) fn int_or_string(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true})
}

/// An RFC 3339 time, or null.
pub(crate) fn time(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "format": "date-time", "nullable": true})
}
