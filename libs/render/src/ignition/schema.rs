//! The shape of a MachineConfig's spec, as data. Reading, duplicate checks and merging all follow these tables.

use std::borrow::Cow;

use serde_json::Value;

use super::Version;
use crate::tree::text;

pub(crate) enum Shape {
    Text,
    Bool,
    Int,
    /// Anything; what is in it is judged elsewhere.
    Opaque,
    Object(&'static [Field]),
    List(&'static Shape, Identity),
}

/// What makes two items of a list the same item.
#[derive(Clone, Copy)]
pub(crate) enum Identity {
    /// Nothing: lists are joined, and repeats stay.
    None,
    /// The item itself, a string.
    Itself,
    Field(&'static str),
    /// The number if it has one, else the label.
    Partition,
}

pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    /// The first minor version that has this field.
    pub(crate) since: u8,
    /// Whether this list has one key space with its siblings that say so too.
    pub(crate) shares_keys: bool,
}

impl Identity {
    pub(crate) fn of(self, item: &Value) -> Option<Cow<'_, str>> {
        match self {
            Self::None => None,
            Self::Itself => Some(text(item).into()),
            Self::Field(key) => Some(text(&item[key]).into()),
            Self::Partition => Some(match item["number"].as_i64() {
                Some(number) if number != 0 => format!("number {number}").into(),
                _ => format!("label {}", text(&item["label"])).into(),
            }),
        }
    }
}

impl Field {
    const fn since(mut self, minor: u8) -> Self {
        self.since = minor;
        self
    }

    const fn sharing_keys(mut self) -> Self {
        self.shares_keys = true;
        self
    }
}

const fn field(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        shape,
        since: 0,
        shares_keys: false,
    }
}

const fn string(name: &'static str) -> Field {
    field(name, Shape::Text)
}

const fn flag(name: &'static str) -> Field {
    field(name, Shape::Bool)
}

const fn int(name: &'static str) -> Field {
    field(name, Shape::Int)
}

const fn object(name: &'static str, fields: &'static [Field]) -> Field {
    field(name, Shape::Object(fields))
}

const fn keyed(name: &'static str, key: &'static str, item: &'static Shape) -> Field {
    field(name, Shape::List(item, Identity::Field(key)))
}

const fn joined(name: &'static str, item: &'static Shape) -> Field {
    field(name, Shape::List(item, Identity::None))
}

const fn set(name: &'static str) -> Field {
    field(name, Shape::List(&Shape::Text, Identity::Itself))
}

/// The fields of `spec` for a config of this version.
pub(crate) fn spec(version: Version) -> &'static [Field] {
    const fn with(config: &'static [Field]) -> [Field; 7] {
        [
            object("config", config),
            joined("kernelArguments", &Shape::Text),
            string("kernelType"),
            joined("extensions", &Shape::Text),
            flag("fips"),
            string("osImageURL"),
            string("baseOSExtensionsContainerImage"),
        ]
    }
    match version {
        Version::V2(_) => const { &with(v2::CONFIG) },
        Version::V3(_) => const { &with(CONFIG) },
    }
}

/// Ignition 3.x.
pub(crate) const CONFIG: &[Field] = &[
    object("ignition", IGNITION),
    object("storage", STORAGE),
    object("systemd", &[keyed("units", "name", &UNIT)]),
    object(
        "passwd",
        &[
            keyed("users", "name", &USER),
            keyed("groups", "name", &GROUP),
        ],
    ),
    object(
        "kernelArguments",
        &[
            set("shouldExist").sharing_keys(),
            set("shouldNotExist").sharing_keys(),
        ],
    )
    .since(3),
    field("networkd", Shape::Opaque),
];

const IGNITION: &[Field] = &[
    field("version", Shape::Opaque),
    object(
        "config",
        &[
            keyed("merge", "source", &Shape::Object(RESOURCE)),
            object("replace", RESOURCE),
        ],
    ),
    object(
        "proxy",
        &[string("httpProxy"), string("httpsProxy"), set("noProxy")],
    )
    .since(1),
    SECURITY,
    TIMEOUTS,
];
const SECURITY: Field = object(
    "security",
    &[object(
        "tls",
        &[keyed(
            "certificateAuthorities",
            "source",
            &Shape::Object(RESOURCE),
        )],
    )],
);
const TIMEOUTS: Field = object("timeouts", &[int("httpResponseHeaders"), int("httpTotal")]);

const RESOURCE: &[Field] = &[
    string("source"),
    string("compression"),
    object("verification", &[string("hash")]),
    keyed(
        "httpHeaders",
        "name",
        &Shape::Object(&[string("name"), string("value")]),
    )
    .since(1),
];

const STORAGE: &[Field] = &[
    keyed("files", "path", &FILE).sharing_keys(),
    keyed("directories", "path", &DIRECTORY).sharing_keys(),
    keyed("links", "path", &LINK).sharing_keys(),
    keyed("disks", "device", &DISK),
    keyed("filesystems", "device", &FILESYSTEM),
    keyed("luks", "name", &LUKS).since(2),
    keyed("raid", "name", &RAID),
];

const OWNER: &[Field] = &[int("id"), string("name")];

/// A file, directory or link with these further fields.
macro_rules! entry {
    ($($field:expr),*) => {
        Shape::Object(&[string("path"), flag("overwrite"), object("user", OWNER), object("group", OWNER), $($field),*])
    };
}

const FILE: Shape = entry!(
    int("mode"),
    object("contents", RESOURCE),
    joined("append", &Shape::Object(RESOURCE))
);
const DIRECTORY: Shape = entry!(int("mode"));
const LINK: Shape = entry!(string("target"), flag("hard"));

const DROPINS: Field = keyed(
    "dropins",
    "name",
    &Shape::Object(&[string("name"), string("contents")]),
);
const UNIT: Shape = Shape::Object(&[
    string("name"),
    string("contents"),
    flag("enabled"),
    flag("mask"),
    DROPINS,
]);

/// A user with these further fields.
macro_rules! user {
    ($keys:expr, $($field:expr),*) => {
        Shape::Object(&[
            string("name"), string("passwordHash"), $keys, int("uid"), string("gecos"), string("homeDir"),
            flag("noCreateHome"), string("primaryGroup"), set("groups"), flag("noUserGroup"), flag("noLogInit"),
            string("shell"), flag("system"), $($field),*
        ])
    };
}

const USER: Shape = user!(set("sshAuthorizedKeys"), flag("shouldExist").since(2));
const GROUP: Shape = Shape::Object(&[
    string("name"),
    int("gid"),
    string("passwordHash"),
    flag("system"),
    flag("shouldExist").since(2),
]);

const DISK: Shape = Shape::Object(&[
    string("device"),
    flag("wipeTable"),
    field("partitions", Shape::List(&PARTITION, Identity::Partition)),
]);
const PARTITION: Shape = Shape::Object(&[
    string("label"),
    int("number"),
    int("sizeMiB"),
    int("startMiB"),
    string("guid"),
    string("typeGuid"),
    flag("wipePartitionEntry"),
    flag("shouldExist"),
    flag("resize").since(2),
]);
const FILESYSTEM: Shape = Shape::Object(&[
    string("device"),
    string("format"),
    string("path"),
    string("label"),
    string("uuid"),
    flag("wipeFilesystem"),
    joined("options", &Shape::Text),
    joined("mountOptions", &Shape::Text).since(1),
]);
const RAID: Shape = Shape::Object(&[
    string("name"),
    string("level"),
    set("devices"),
    int("spares"),
    joined("options", &Shape::Text),
]);
const LUKS: Shape = Shape::Object(&[
    string("name"),
    string("device"),
    object("keyFile", RESOURCE),
    string("label"),
    string("uuid"),
    joined("options", &Shape::Text),
    flag("wipeVolume"),
    object("clevis", CLEVIS),
    flag("discard").since(4),
    set("openOptions").since(4),
    object("cex", &[flag("enabled")]).since(5),
]);
const CLEVIS: &[Field] = &[
    keyed(
        "tang",
        "url",
        &Shape::Object(&[
            string("url"),
            string("thumbprint"),
            string("advertisement").since(4),
        ]),
    ),
    flag("tpm2"),
    int("threshold"),
    object(
        "custom",
        &[string("pin"), string("config"), flag("needsNetwork")],
    ),
];

/// Ignition 2.x, which is translated as soon as it is read.
mod v2 {
    use super::*;

    pub(super) const CONFIG: &[Field] = &[
        object(
            "ignition",
            &[
                field("version", Shape::Opaque),
                object("config", REFERENCES),
                SECURITY.since(2),
                TIMEOUTS,
            ],
        ),
        object("storage", STORAGE),
        object("systemd", &[joined("units", &UNIT)]),
        object(
            "passwd",
            &[joined("users", &USER), joined("groups", &GROUP)],
        ),
        field("networkd", Shape::Opaque),
    ];

    const REFERENCES: &[Field] = &[
        joined("append", &Shape::Object(RESOURCE)),
        object("replace", RESOURCE),
    ];
    const STORAGE: &[Field] = &[
        joined(
            "files",
            &entry!(
                string("filesystem"),
                int("mode"),
                object("contents", RESOURCE),
                flag("append")
            ),
        ),
        joined("directories", &entry!(string("filesystem"), int("mode"))).since(1),
        joined(
            "links",
            &entry!(string("filesystem"), string("target"), flag("hard")),
        )
        .since(1),
        joined(
            "disks",
            &Shape::Object(&[
                string("device"),
                flag("wipeTable"),
                joined("partitions", &PARTITION),
            ]),
        ),
        joined(
            "filesystems",
            &Shape::Object(&[
                string("name"),
                string("path"),
                field("mount", Shape::Opaque),
            ]),
        ),
        joined("raid", &RAID),
    ];
    const PARTITION: Shape = Shape::Object(&[
        string("label"),
        int("number"),
        int("size"),
        int("start"),
        string("guid"),
        string("typeGuid"),
    ]);
    const UNIT: Shape = Shape::Object(&[
        string("name"),
        string("contents"),
        flag("enable"),
        flag("enabled").since(1),
        flag("mask"),
        DROPINS,
    ]);
    const USER: Shape = user!(
        joined("sshAuthorizedKeys", &Shape::Text),
        field("create", Shape::Opaque)
    );
}
