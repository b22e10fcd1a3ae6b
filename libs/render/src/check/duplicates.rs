//! Within one config, each keyed item may stand only once.

use std::collections::HashMap;

use crate::ignition::schema::{CONFIG, Field, Shape};
use crate::report::Report;
use crate::tree::At;

pub(super) fn check(config: &At, report: &mut Report) {
    object(config, CONFIG, report);
}

fn object(at: &At, fields: &'static [Field], report: &mut Report) {
    let mut shared = HashMap::new();
    for field in fields
        .iter()
        .filter(|field| at.value.get(field.name).is_some())
    {
        match &field.shape {
            Shape::Object(inner) => object(&at.get(field.name), inner, report),
            Shape::List(shape, identity) => {
                let mut own = HashMap::new();
                let seen = if field.shares_keys {
                    &mut shared
                } else {
                    &mut own
                };
                for item in at.items(field.name) {
                    let key = identity.of(item.value).filter(|key| !key.is_empty());
                    if let Some(earlier) = key.and_then(|key| seen.insert(key, field.name)) {
                        report.error(
                            &item.path,
                            format!("it is already listed under {earlier}"),
                            "keep one of the two",
                        );
                    }
                    if let Shape::Object(inner) = shape {
                        object(&item, inner, report);
                    }
                }
            }
            _ => {}
        }
    }
}
