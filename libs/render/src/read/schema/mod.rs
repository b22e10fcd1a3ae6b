//! The shape of a MachineConfig's spec as data, for each version of Ignition.
//!
//! The order of the fields shows in hints: a misspelt key is matched with the first field that is
//! near to it, and a mapping's first three fields serve as examples.
//!
//! Every field here needs its counterpart in the types of [`crate::ignition`]. A test checks that.

mod shape;
mod v2;
mod v3;

pub(super) use self::shape::{Field, Shape};
use self::shape::{boolean, object, string, strings};
use crate::ignition::Version;

/// The fields of a `spec` whose Ignition config has this version.
pub(super) fn spec_fields(version: Version) -> &'static [Field] {
    match version {
        Version::V2(_) => const { &spec_with_config(v2::CONFIG) },
        Version::V3(_) => const { &spec_with_config(v3::CONFIG) },
    }
}

const fn spec_with_config(config: &'static [Field]) -> [Field; 7] {
    [
        object("config", config),
        strings("kernelArguments"),
        string("kernelType"),
        strings("extensions"),
        boolean("fips"),
        string("osImageURL"),
        string("baseOSExtensionsContainerImage"),
    ]
}
