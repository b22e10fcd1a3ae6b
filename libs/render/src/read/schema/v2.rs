//! The shape of Ignition 2.0 to 2.2, where it differs from that of 3.x.

use super::shape::{Field, Shape, boolean, integer, list, object, opaque, string, strings};
use super::v3::{DROPIN, GROUP, OWNER, RAID, RESOURCE, SECURITY, TIMEOUTS, entry, user};

pub(super) const CONFIG: &[Field] = &[
    object("ignition", METADATA),
    object("storage", STORAGE),
    object("systemd", &[list("units", &UNIT)]),
    object("passwd", &[list("users", &USER), list("groups", &GROUP)]),
    opaque("networkd"),
];

const METADATA: &[Field] = &[
    opaque("version"),
    object("config", CONFIG_REFERENCES),
    object("security", SECURITY).since(2),
    object("timeouts", TIMEOUTS),
];

const CONFIG_REFERENCES: &[Field] = &[
    list("append", &Shape::Object(RESOURCE)),
    object("replace", RESOURCE),
];

const STORAGE: &[Field] = &[
    list("files", &FILE),
    list("directories", &DIRECTORY).since(1),
    list("links", &LINK).since(1),
    list("disks", &DISK),
    list("filesystems", &FILESYSTEM),
    list("raid", &RAID),
];

const FILE: Shape = entry!(
    string("filesystem"),
    integer("mode"),
    object("contents", RESOURCE),
    boolean("append")
);

const DIRECTORY: Shape = entry!(string("filesystem"), integer("mode"));

const LINK: Shape = entry!(string("filesystem"), string("target"), boolean("hard"));

const DISK: Shape = Shape::Object(&[
    string("device"),
    boolean("wipeTable"),
    list("partitions", &PARTITION),
]);

const PARTITION: Shape = Shape::Object(&[
    string("label"),
    integer("number"),
    integer("size"),
    integer("start"),
    string("guid"),
    string("typeGuid"),
]);

const FILESYSTEM: Shape = Shape::Object(&[string("name"), string("path"), opaque("mount")]);

const UNIT: Shape = Shape::Object(&[
    string("name"),
    string("contents"),
    boolean("enable"),
    boolean("enabled").since(1),
    boolean("mask"),
    list("dropins", &DROPIN),
]);

const USER: Shape = user!(opaque("create"));
