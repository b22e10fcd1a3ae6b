//! The shape of Ignition 3.0 to 3.6.

use super::shape::{Field, Shape, boolean, integer, list, object, opaque, string, strings};

pub(super) const CONFIG: &[Field] = &[
    object("ignition", METADATA),
    object("storage", STORAGE),
    object("systemd", &[list("units", &UNIT)]),
    object("passwd", &[list("users", &USER), list("groups", &GROUP)]),
    object("kernelArguments", KERNEL_ARGUMENTS).since(3),
    // Ignition 3.x has no such section. It is listed so that it is refused and not just ignored.
    opaque("networkd"),
];

const METADATA: &[Field] = &[
    // The version is read before the schema is chosen.
    opaque("version"),
    object("config", CONFIG_REFERENCES),
    object("proxy", PROXY).since(1),
    object("security", SECURITY),
    object("timeouts", TIMEOUTS),
];

const CONFIG_REFERENCES: &[Field] = &[
    list("merge", &Shape::Object(RESOURCE)),
    object("replace", RESOURCE),
];

const PROXY: &[Field] = &[
    string("httpProxy"),
    string("httpsProxy"),
    strings("noProxy"),
];

pub(super) const SECURITY: &[Field] = &[object("tls", TLS)];

const TLS: &[Field] = &[list("certificateAuthorities", &Shape::Object(RESOURCE))];

pub(super) const TIMEOUTS: &[Field] = &[integer("httpResponseHeaders"), integer("httpTotal")];

const KERNEL_ARGUMENTS: &[Field] = &[strings("shouldExist"), strings("shouldNotExist")];

pub(super) const RESOURCE: &[Field] = &[
    string("source"),
    string("compression"),
    object("verification", &[string("hash")]),
    list("httpHeaders", &HTTP_HEADER).since(1),
];

const HTTP_HEADER: Shape = Shape::Object(&[string("name"), string("value")]);

const STORAGE: &[Field] = &[
    list("files", &FILE),
    list("directories", &DIRECTORY),
    list("links", &LINK),
    list("disks", &DISK),
    list("filesystems", &FILESYSTEM),
    list("luks", &LUKS).since(2),
    list("raid", &RAID),
];

pub(super) const OWNER: &[Field] = &[integer("id"), string("name")];

/// The shape of a file, directory or link: the fields that they all have, and then these.
macro_rules! entry {
    ($($field:expr),*) => {
        Shape::Object(&[
            string("path"),
            boolean("overwrite"),
            object("user", OWNER),
            object("group", OWNER),
            $($field),*
        ])
    };
}
pub(super) use entry;

const FILE: Shape = entry!(
    integer("mode"),
    object("contents", RESOURCE),
    list("append", &Shape::Object(RESOURCE))
);

const DIRECTORY: Shape = entry!(integer("mode"));

const LINK: Shape = entry!(string("target"), boolean("hard"));

const UNIT: Shape = Shape::Object(&[
    string("name"),
    string("contents"),
    boolean("enabled"),
    boolean("mask"),
    list("dropins", &DROPIN),
]);

pub(super) const DROPIN: Shape = Shape::Object(&[string("name"), string("contents")]);

/// The shape of a user: the fields that 2.x and 3.x both have, and then this one.
macro_rules! user {
    ($field:expr) => {
        Shape::Object(&[
            string("name"),
            string("passwordHash"),
            strings("sshAuthorizedKeys"),
            integer("uid"),
            string("gecos"),
            string("homeDir"),
            boolean("noCreateHome"),
            string("primaryGroup"),
            strings("groups"),
            boolean("noUserGroup"),
            boolean("noLogInit"),
            string("shell"),
            boolean("system"),
            $field,
        ])
    };
}
pub(super) use user;

const USER: Shape = user!(boolean("shouldExist").since(2));

pub(super) const GROUP: Shape = Shape::Object(&[
    string("name"),
    integer("gid"),
    string("passwordHash"),
    boolean("system"),
    boolean("shouldExist").since(2),
]);

const DISK: Shape = Shape::Object(&[
    string("device"),
    boolean("wipeTable"),
    list("partitions", &PARTITION),
]);

const PARTITION: Shape = Shape::Object(&[
    string("label"),
    integer("number"),
    integer("sizeMiB"),
    integer("startMiB"),
    string("guid"),
    string("typeGuid"),
    boolean("wipePartitionEntry"),
    boolean("shouldExist"),
    boolean("resize").since(2),
]);

const FILESYSTEM: Shape = Shape::Object(&[
    string("device"),
    string("format"),
    string("path"),
    string("label"),
    string("uuid"),
    boolean("wipeFilesystem"),
    strings("options"),
    strings("mountOptions").since(1),
]);

pub(super) const RAID: Shape = Shape::Object(&[
    string("name"),
    string("level"),
    strings("devices"),
    integer("spares"),
    strings("options"),
]);

const LUKS: Shape = Shape::Object(&[
    string("name"),
    string("device"),
    object("keyFile", RESOURCE),
    string("label"),
    string("uuid"),
    strings("options"),
    boolean("wipeVolume"),
    object("clevis", CLEVIS),
    boolean("discard").since(4),
    strings("openOptions").since(4),
    object("cex", &[boolean("enabled")]).since(5),
]);

const CLEVIS: &[Field] = &[
    list("tang", &TANG),
    boolean("tpm2"),
    integer("threshold"),
    object("custom", CUSTOM_CLEVIS),
];

const TANG: Shape = Shape::Object(&[
    string("url"),
    string("thumbprint"),
    string("advertisement").since(4),
]);

const CUSTOM_CLEVIS: &[Field] = &[string("pin"), string("config"), boolean("needsNetwork")];
