//! Our blocks of lines in one file that others own. A user's SSH keys are such a block too.
//!
//! The file is read again for every change, and only the lines between our comment lines are touched.
//! So whatever others have written to it survives both an update and its undo.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use mco_render::node_config::Block;
use mco_render::{Entry, EntryKind};
use serde::{Deserialize, Serialize};

use super::accounts::{Login, find_login};
use super::item::Item;
use super::kind::{Kind, Moment, PartOfFile, Planning};
use crate::managed_paths::restore_selinux_labels;
use crate::rootfs::{FinalLink, FsObject, ObjectKind, Ownership, Root, check_can_edit, path};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Blocks {
    /// The file's canonical path.
    pub(crate) path: String,
    /// The paths by which the config names the file, as far as those lead through links.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    linked_from: BTreeSet<String>,
    /// The text of each block with its two comment lines, by name.
    blocks: BTreeMap<String, String>,
    /// The file and the directories above it, as far as the host lacks them in this state. They are
    /// removed once nothing is left in them.
    missing: Vec<String>,
    /// The user who gets the file and its directory if they have to be created. Otherwise root does.
    private_to: Option<Ownership>,
}

impl Kind for Blocks {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let items = planning.new.node_items();
        let mut files = Files {
            root: planning.root,
            by_path: BTreeMap::new(),
        };
        for (path, blocks) in items.blocks() {
            refuse_changing_links(planning, path)?;
            let file = files.get(path)?;
            for (name, block) in blocks {
                let earlier = file.blocks.insert(name.clone(), block.with_markers(name));
                ensure!(
                    earlier.is_none(),
                    "NodeConfig {name} has two blocks for {:?} on this host; keep one",
                    file.path
                );
            }
        }
        for (user, account) in &items.users {
            if account.ssh_keys.is_empty() {
                continue;
            }
            let login = find_login(planning, user)?;
            let file = files.get_key_file(&login, &planning.installed)?;
            let name = format!("keys of {user}");
            let text = Block::of_text(account.authorized_keys()).with_markers(&name);
            file.blocks.insert(name, text);
            file.private_to = Some(login.owner);
        }

        let mut planned = Vec::new();
        for file in files.by_path.into_values() {
            let path = file.path.clone();
            let item = Item::Blocks(file);
            let is_installed = |installed: &&Item| installed.name() == item.name();
            let was_checked = if item.is_in_a_users_hands() {
                planning.installed.iter().any(is_installed)
            } else {
                planning.installed.contains(&&item)
            };
            if !was_checked {
                check_can_edit(planning.root, &path)?;
            }
            planned.push(item);
        }
        Ok(planned)
    }

    fn name(&self) -> String {
        format!("the block in {:?}", self.path)
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterFiles
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let found = root.read_for_editing(&self.path)?;
        match self.applied_to(found.as_deref())? {
            Some(bytes) if found.is_some() => {
                root.edit(&self.path, &bytes, &FsObject::file(0o644, String::new()))
            }
            Some(bytes) => self.create(root, &bytes),
            None => self.remove_what_was_missing(root),
        }
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        for link in &self.linked_from {
            if root.canonical(link, FinalLink::Follow)? != self.path {
                let path = &self.path;
                return Ok(Some(format!(
                    "{link:?} no longer leads to {path:?}, which has its block"
                )));
            }
        }
        let found = self.read(root)?.blocks;
        let mut names = self.blocks.keys().chain(found.keys());
        let Some(name) = names.find(|name| self.blocks.get(*name) != found.get(*name)) else {
            return Ok(None);
        };
        let path = &self.path;
        Ok(Some(match (self.blocks.get(name), found.get(name)) {
            (Some(_), Some(_)) => format!("the block {name:?} in {path:?} has been changed"),
            (Some(_), None) => format!("the block {name:?} is missing from {path:?}"),
            (None, _) => format!("{path:?} has a block of ours that no config sets"),
        }))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::Blocks(self.read(root)?))
    }

    /// Blocks that the file has already are left from an image or from an earlier installation. They
    /// must not come back, since they may hold a key that has been revoked since.
    fn plan_removal(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::Blocks(Self {
            blocks: BTreeMap::new(),
            ..self.read(root)?
        }))
    }

    fn is_in_a_users_hands(&self) -> bool {
        self.private_to.is_some()
    }

    fn files(&self) -> Vec<String> {
        vec![self.path.clone()]
    }
}

impl PartOfFile for Blocks {
    fn path(&self) -> &str {
        &self.path
    }

    fn applied_to(&self, file: Option<&[u8]>) -> anyhow::Result<Option<Vec<u8>>> {
        let bytes = self.parse(file.unwrap_or_default())?.with(&self.blocks);
        let stays_missing = bytes.is_empty() && (file.is_none() || !self.missing.is_empty());
        Ok((!stays_missing).then_some(bytes))
    }

    fn plan_removal_from(&self, file: Option<&[u8]>) -> anyhow::Result<Item> {
        Ok(Item::Blocks(Self {
            linked_from: BTreeSet::new(),
            blocks: BTreeMap::new(),
            missing: Vec::from_iter(file.is_none().then(|| self.path.clone())),
            ..self.clone()
        }))
    }
}

impl Blocks {
    /// The state that the file is in.
    fn read(&self, root: &Root) -> anyhow::Result<Self> {
        // If a link or a file has taken the place of a directory above it, the file is not just missing.
        root.canonical(&self.path, FinalLink::Keep)?;
        let found = root.read_for_editing(&self.path)?;
        let mut blocks = BTreeMap::<String, String>::new();
        for piece in self.parse(found.as_deref().unwrap_or_default())?.0 {
            if let Some(name) = piece.block_name {
                *blocks.entry(name).or_default() += &String::from_utf8_lossy(&piece.bytes);
            }
        }
        Ok(Self {
            linked_from: BTreeSet::new(),
            blocks,
            missing: self.find_missing(root),
            ..self.clone()
        })
    }

    /// The innermost path comes first. A user's home is not ours to remove.
    fn find_missing(&self, root: &Root) -> Vec<String> {
        let mut candidates = vec![self.path.as_str()];
        if self.private_to.is_some() {
            candidates.push(path::parent(&self.path));
        } else {
            candidates.extend(path::ancestors(&self.path).rev());
        }

        let mut missing = Vec::new();
        for path in candidates {
            if root.exists(path) {
                break;
            }
            missing.push(path.to_owned());
        }
        missing
    }

    fn remove_what_was_missing(&self, root: &Root) -> anyhow::Result<()> {
        if self.missing.is_empty() {
            return Ok(());
        }
        root.remove_temporary_file(path::parent(&self.path))?;
        for path in &self.missing {
            root.remove(path)?;
        }
        Ok(())
    }

    fn parse(&self, bytes: &[u8]) -> anyhow::Result<Pieces> {
        Pieces::parse(bytes)
            .with_context(|| format!("cannot tell our lines in {:?} from the others", self.path))
    }

    fn create(&self, root: &Root, bytes: &[u8]) -> anyhow::Result<()> {
        let directory = path::parent(&self.path);
        let mut file = FsObject::file(0o644, String::new());
        let mut outermost = self.path.as_str();
        if let Some(owner) = self.private_to {
            file = FsObject::new(
                ObjectKind::File {
                    mode: 0o600,
                    sha256: String::new(),
                },
                owner,
            );
            let home = path::parent(directory);
            if !root.exists(directory) {
                outermost = if root.exists(home) { directory } else { home };
                root.create_directory(outermost, 0o700, owner)?;
                root.create_directory(directory, 0o700, owner)?;
            }
        }
        root.edit(&self.path, bytes, &file)?;
        restore_selinux_labels(root, outermost)
    }
}

/// A block's path is resolved before the update. If the update changed a link in that path, the block
/// would go into the wrong file.
fn refuse_changing_links(planning: &Planning, path: &str) -> anyhow::Result<()> {
    for step in path::ancestors(path).chain([path]) {
        let [old, new] = [planning.old, planning.new].map(|config| config.entries().get(step));
        let is_link = |entry: &Entry| matches!(entry.kind, EntryKind::Link { .. });
        ensure!(
            old == new || !old.into_iter().chain(new).any(is_link),
            "the block for {path:?} depends on the link {step:?}, which the same update changes; \
             change the link first, and add the block afterwards"
        );
    }
    Ok(())
}

/// The files with blocks that a config has, by canonical path.
struct Files<'a> {
    root: &'a Root,
    by_path: BTreeMap<String, Blocks>,
}

impl Files<'_> {
    fn get(&mut self, path: &str) -> anyhow::Result<&mut Blocks> {
        let file = self.get_canonical(self.root.canonical(path, FinalLink::Follow)?);
        if file.path != path {
            file.linked_from.insert(path.to_owned());
        }
        Ok(file)
    }

    /// The user may have replaced `~/.ssh` with a link or a file, so that the path cannot be resolved.
    /// The key file then keeps the path that it had in the last update.
    fn get_key_file(&mut self, login: &Login, installed: &[&Item]) -> anyhow::Result<&mut Blocks> {
        let earlier_path = installed.iter().find_map(|item| match item {
            Item::Blocks(file) if file.private_to == Some(login.owner) => Some(file.path.clone()),
            _ => None,
        });
        let path = path::join(&login.home, ".ssh/authorized_keys");
        let canonical = self.root.canonical(&path, FinalLink::Follow);
        let canonical = canonical.or_else(|error| earlier_path.ok_or(error))?;
        Ok(self.get_canonical(canonical))
    }

    fn get_canonical(&mut self, path: String) -> &mut Blocks {
        self.by_path.entry(path.clone()).or_insert(Blocks {
            path,
            linked_from: BTreeSet::new(),
            blocks: BTreeMap::new(),
            missing: Vec::new(),
            private_to: None,
        })
    }
}

/// A file, cut into our blocks and the lines of others. Those need not be UTF-8.
struct Pieces(Vec<Piece>);

struct Piece {
    /// `None` for a line of others.
    block_name: Option<String>,
    bytes: Vec<u8>,
}

impl Pieces {
    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let mut pieces = Vec::new();
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n').enumerate();
        while let Some((index, line)) = lines.next() {
            let mut piece = Piece {
                block_name: name_after(Block::BEGIN, line),
                bytes: line.to_vec(),
            };
            ensure!(
                name_after(Block::END, line).is_none(),
                "the block that ends on line {} has no {:?} line; add it, or remove the block",
                index + 1,
                Block::BEGIN.trim_end()
            );
            let mut last_line = line;
            while piece.block_name.is_some()
                && name_after(Block::END, last_line) != piece.block_name
            {
                match lines.next() {
                    Some((_, line)) if name_after(Block::BEGIN, line).is_none() => last_line = line,
                    _ => bail!(
                        "the block that begins on line {} has no {:?} line; add it, or remove the block",
                        index + 1,
                        Block::END.trim_end()
                    ),
                }
                piece.bytes.extend(last_line);
            }
            pieces.push(piece);
        }
        Ok(Self(pieces))
    }

    /// The file with exactly these blocks. One that it has keeps its place, and new ones go to its end.
    fn with(self, blocks: &BTreeMap<String, String>) -> Vec<u8> {
        let mut unplaced = blocks.clone();
        let mut bytes = Vec::new();
        for piece in self.0 {
            match piece.block_name {
                Some(name) => bytes.extend(unplaced.remove(&name).unwrap_or_default().bytes()),
                None => bytes.extend(piece.bytes),
            }
        }
        for text in unplaced.values() {
            if !bytes.is_empty() && !bytes.ends_with(b"\n") {
                bytes.push(b'\n');
            }
            bytes.extend(text.bytes());
        }
        bytes
    }
}

/// The name in one of our comment lines.
fn name_after(marker: &str, line: &[u8]) -> Option<String> {
    let (_, name) = str::from_utf8(line).ok()?.split_once(marker)?;
    Some(name.trim_end().to_owned())
}
