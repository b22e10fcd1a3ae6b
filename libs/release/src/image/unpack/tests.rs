//! Unpacks layers that are built entry by entry, including some that no build tool would write.

use tar::{Builder, EntryType, Header};

use super::unpack_layer;
use crate::contents::Contents;

struct TestEntry<'a> {
    entry_type: EntryType,
    path: &'a str,
    link_target: &'a str,
    data: &'a str,
}

fn file<'a>(path: &'a str, data: &'a str) -> TestEntry<'a> {
    TestEntry {
        entry_type: EntryType::Regular,
        path,
        link_target: "",
        data,
    }
}

fn symlink<'a>(path: &'a str, link_target: &'a str) -> TestEntry<'a> {
    TestEntry {
        entry_type: EntryType::Symlink,
        link_target,
        ..file(path, "")
    }
}

fn hard_link<'a>(path: &'a str, link_target: &'a str) -> TestEntry<'a> {
    TestEntry {
        entry_type: EntryType::Link,
        ..symlink(path, link_target)
    }
}

fn build_layer(entries: &[TestEntry]) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for entry in entries {
        // The header's setters refuse bad paths, so the names are copied straight into its fields.
        let mut header = Header::new_gnu();
        let fields = header.as_old_mut();
        fields.name[..entry.path.len()].copy_from_slice(entry.path.as_bytes());
        fields.linkname[..entry.link_target.len()].copy_from_slice(entry.link_target.as_bytes());

        header.set_entry_type(entry.entry_type);
        header.set_size(entry.data.len() as u64);
        header.set_cksum();
        builder.append(&header, entry.data.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

/// Unpacks the layers from first to last, and lists the resulting files as `path=data`.
fn unpack_all(layers: &[&[TestEntry]]) -> anyhow::Result<Vec<String>> {
    let mut contents = Contents::default();
    for entries in layers {
        unpack_layer(build_layer(entries).as_slice(), &mut contents)?;
    }

    let mut files = Vec::new();
    for (path, bytes) in contents.iter() {
        files.push(format!("{path}={}", String::from_utf8_lossy(bytes)));
    }
    Ok(files)
}

#[track_caller]
fn assert_refused(entries: &[TestEntry], expected_words: &str) {
    let message = format!("{:#}", unpack_all(&[entries]).unwrap_err());
    assert!(message.contains(expected_words), "{message}");
}

/// Four files of a release, and three entries that belong to the rest of the image.
fn base_layer() -> Vec<TestEntry<'static>> {
    vec![
        file("./manifests/a", "1"),
        file("manifests/b", "1"),
        file("manifests/bb", "1"),
        file("release-manifests/c", "1"),
        file("manifests/below/d", "1"),
        symlink("usr/bin/sh", "../../bin/dash"),
        symlink("etc/mtab", "/proc/mounts"),
    ]
}

#[test]
fn a_later_layer_replaces_deletes_and_links_files() {
    let upper_layer = [
        file("/manifests/a", "2"),
        file("manifests/.wh.b", ""),
        file("release-manifests/e", "2"),
        file("release-manifests/.wh..wh..opq", ""),
        symlink("manifests/s", "../release-manifests/e"),
        hard_link("manifests/h", "manifests/bb"),
    ];

    let files = unpack_all(&[&base_layer(), &upper_layer]).unwrap();

    let expected = [
        "manifests/a=2",
        "manifests/bb=1",
        "manifests/h=1",
        "manifests/s=2",
        "release-manifests/e=2",
    ];
    assert_eq!(files, expected);
}

#[test]
fn a_whiteout_deletes_a_whole_folder() {
    let upper_layer = [file(".wh.manifests", "")];

    let files = unpack_all(&[&base_layer(), &upper_layer]).unwrap();

    assert_eq!(files, ["release-manifests/c=1"]);
}

#[test]
fn a_path_with_a_parent_component_is_refused() {
    assert_refused(&[file("../a", "")], "has \"..\"");
    assert_refused(&[file("manifests/../a", "")], "has \"..\"");
}

#[test]
fn a_link_out_of_the_release_is_refused() {
    assert_refused(&[symlink("manifests/a", "/etc/passwd")], "leads out");
    assert_refused(&[hard_link("manifests/a", "etc/passwd")], "leads out");
    assert_refused(&[symlink("release-manifests", "/tmp")], "leads out");
    assert_refused(&[symlink("a", "../b")], "leads out");
}

#[test]
fn a_file_below_a_symlink_is_refused() {
    assert_refused(&[symlink("a", "/tmp"), file("a/b", "")], "through the link");
}

#[test]
fn a_link_to_itself_is_refused() {
    assert_refused(&[symlink("manifests/a", "a")], "leads to no file");
}

#[test]
fn a_special_file_is_refused() {
    let fifo = TestEntry {
        entry_type: EntryType::Fifo,
        ..file("manifests/a", "")
    };

    assert_refused(&[fifo], "not a plain file");
}

#[test]
fn a_huge_file_name_is_refused() {
    let name = "a".repeat(2 << 20);
    let long_name_header = TestEntry {
        entry_type: EntryType::GNULongName,
        ..file("././@LongLink", &name)
    };

    assert_refused(&[long_name_header, file("a", "")], "larger than 1 MiB");
}
