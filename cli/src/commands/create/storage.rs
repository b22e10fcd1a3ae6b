//! Builds the `storage` section of an Ignition config: its files and links.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use walkdir::WalkDir;

use super::args::{Args, Assignment};
use super::local::{mode_on_node, path_as_str, read_bytes};

/// Smaller files are not compressed, so that they stay readable in the manifest.
const MIN_COMPRESSED_BYTES: usize = 16 << 10;

#[derive(Serialize)]
pub(super) struct Storage {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<File>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<Link>,
}

#[derive(Serialize)]
struct File {
    path: String,
    mode: u32,
    overwrite: bool,
    contents: Contents,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<Account>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<Account>,
}

#[derive(Serialize)]
struct Contents {
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    compression: Option<&'static str>,
}

/// A user or a group.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Account {
    Id(u32),
    Name(String),
}

#[derive(Serialize)]
struct Link {
    path: String,
    target: String,
}

impl Storage {
    pub(super) fn from_args(args: &Args) -> anyhow::Result<Self> {
        let mut builder = StorageBuilder::default();
        for root in &args.tree {
            builder.add_tree(root)?;
        }
        for Assignment { key, value } in &args.file {
            builder.add_file(key, Path::new(value))?;
        }
        for Assignment { key, value } in &args.mode {
            builder.set_mode(key, value)?;
        }
        for Assignment { key, value } in &args.owner {
            builder.set_owner(key, value)?;
        }

        Ok(Self {
            files: builder.files.into_values().collect(),
            links: builder.links,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.links.is_empty()
    }
}

#[derive(Default)]
struct StorageBuilder {
    /// The files by their path on the node. A later file replaces an earlier one.
    files: BTreeMap<String, File>,
    links: Vec<Link>,
}

impl StorageBuilder {
    fn add_tree(&mut self, root: &Path) -> anyhow::Result<()> {
        ensure!(
            root.is_dir(),
            "--tree {root:?} is not a folder; check the path"
        );

        let entries = WalkDir::new(root).min_depth(1).sort_by_file_name();
        let entries = entries.into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            let local_path = entry.path();
            let path = format!("/{}", path_as_str(local_path.strip_prefix(root)?)?);

            if entry.path_is_symlink() {
                let target = path_as_str(&local_path.read_link()?)?.to_owned();
                self.links.push(Link { path, target });
            } else if entry.file_type().is_file() {
                self.add_file(&path, local_path)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &str, local_path: &Path) -> anyhow::Result<()> {
        ensure!(
            path.starts_with('/'),
            "--file {path:?} is not an absolute path; \
             write the node's path first, as in /etc/motd=motd.txt"
        );

        let contents = Contents::encode(&read_bytes(local_path)?)?;
        let file = File {
            path: path.to_owned(),
            mode: mode_on_node(local_path)?,
            overwrite: true,
            contents,
            user: None,
            group: None,
        };
        self.files.insert(path.to_owned(), file);
        Ok(())
    }

    fn set_mode(&mut self, path: &str, octal: &str) -> anyhow::Result<()> {
        let Ok(mode) = u32::from_str_radix(octal, 8) else {
            bail!("--mode {octal:?} is not octal; write one such as 0640");
        };
        self.file_named_by("--mode", path)?.mode = mode;
        Ok(())
    }

    /// `owner` is `USER`, `USER:GROUP` or `:GROUP`.
    fn set_owner(&mut self, path: &str, owner: &str) -> anyhow::Result<()> {
        let file = self.file_named_by("--owner", path)?;
        let (user, group) = owner.split_once(':').unwrap_or((owner, ""));
        if !user.is_empty() {
            file.user = Some(Account::parse(user));
        }
        if !group.is_empty() {
            file.group = Some(Account::parse(group));
        }
        Ok(())
    }

    fn file_named_by(&mut self, flag: &str, path: &str) -> anyhow::Result<&mut File> {
        self.files.get_mut(path).with_context(|| {
            format!("{flag} names {path:?}, which no --file or --tree writes; check the path")
        })
    }
}

impl Contents {
    /// Encodes bytes as a data URL. A large file is compressed, if that makes its URL shorter.
    fn encode(bytes: &[u8]) -> std::io::Result<Self> {
        let uncompressed = Self {
            source: mco_render::data_url(bytes),
            compression: None,
        };
        if bytes.len() < MIN_COMPRESSED_BYTES {
            return Ok(uncompressed);
        }

        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(bytes)?;
        let compressed = Self {
            source: format!("data:;base64,{}", BASE64.encode(encoder.finish()?)),
            compression: Some("gzip"),
        };

        if compressed.source.len() < uncompressed.source.len() {
            Ok(compressed)
        } else {
            Ok(uncompressed)
        }
    }
}

impl Account {
    fn parse(text: &str) -> Self {
        match text.parse() {
            Ok(id) => Self::Id(id),
            Err(_) => Self::Name(text.to_owned()),
        }
    }
}
