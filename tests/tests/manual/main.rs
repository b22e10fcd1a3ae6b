//! Checks that the manual's links, and the links into the manual, lead somewhere.
//!
//! The commands of the tutorial need a cluster, so an end-to-end test runs those.
#![allow(clippy::unwrap_used)]

mod page;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::page::{Link, Page};

/// These folders hold what was built or fetched, and nothing that we wrote.
const GENERATED_FOLDERS: [&str; 3] = [".git", "dist", "target"];

fn repository() -> PathBuf {
    let path = mco_tests::repository_folder();
    path.canonicalize().unwrap()
}

fn files_with_extension(extension: &str) -> Vec<PathBuf> {
    let walker = walkdir::WalkDir::new(repository()).min_depth(1).into_iter();
    let is_ours = |entry: &walkdir::DirEntry| {
        !GENERATED_FOLDERS.contains(&entry.file_name().to_str().unwrap())
    };

    let mut files = Vec::new();
    for entry in walker.filter_entry(is_ours) {
        let path = entry.unwrap().into_path();
        if path.extension().unwrap_or_default() == extension {
            files.push(path);
        }
    }
    assert!(!files.is_empty(), "found no .{extension} files");
    files
}

/// What a broken link names that does not exist.
#[derive(Debug, PartialEq)]
enum Missing {
    File,
    Heading,
    /// The link's text is the name of a function or a type, and the linked source file lacks it.
    Name,
}

/// Follows a link from the file `from`.
fn follow(from: &Path, link: &Link) -> Result<(), Missing> {
    let target = match link.path() {
        "" => from.to_owned(),
        path => from.with_file_name(path),
    };
    if !target.exists() {
        return Err(Missing::File);
    }

    if let Some(anchor) = link.anchor()
        && !Page::read(&target).anchors.contains(anchor)
    {
        return Err(Missing::Heading);
    }

    if let Some(name) = link.rust_name() {
        let source = fs::read_to_string(&target).unwrap();
        let mut words = source.split(|c: char| !c.is_alphanumeric() && c != '_');
        if !words.any(|word| word == name) {
            return Err(Missing::Name);
        }
    }
    Ok(())
}

/// Follows a path such as `docs/tutorial.md#clean-up`, which begins at the top of the repository.
fn follow_from_top(destination: &str) -> Result<(), Missing> {
    follow(&repository().join("README.md"), &Link::to(destination))
}

#[test]
fn every_link_leads_to_a_file_a_heading_or_a_name_that_exists() {
    let mut broken = Vec::new();
    for path in files_with_extension("md") {
        for link in Page::read(&path).relative_links {
            if let Err(what) = follow(&path, &link) {
                broken.push(format!("{}: {link:?}: missing {what:?}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page_of_the_manual() {
    let docs = repository().join("docs");
    let index = docs.join("README.md");
    let mut listed = BTreeSet::from([index.clone()]);
    for link in Page::read(&index).relative_links {
        listed.insert(docs.join(link.path()));
    }

    for page in files_with_extension("md") {
        if page.starts_with(&docs) {
            assert!(listed.contains(&page), "docs/README.md lacks {page:?}");
        }
    }
}

#[test]
fn each_alert_links_to_its_own_section_of_the_runbook() {
    let path = repository().join("deploy/components/monitoring/alerts.yaml");
    let documents = mco_manifests::parse_documents(&fs::read_to_string(path).unwrap()).unwrap();
    let rules = documents[0]["spec"]["groups"][0]["rules"]
        .as_array()
        .unwrap();
    assert!(!rules.is_empty());

    for rule in rules {
        let alert = rule["alert"].as_str().unwrap();
        let runbook = rule["annotations"]["runbook_url"].as_str().unwrap();
        assert_eq!(follow_from_top(runbook), Ok(()), "{runbook}");
        assert_eq!(Link::to(runbook).anchor().unwrap(), alert.to_lowercase());
    }
}

#[test]
fn every_page_that_a_comment_names_exists() {
    for path in files_with_extension("rs") {
        for line in fs::read_to_string(&path).unwrap().lines() {
            if !line.trim_start().starts_with("//") {
                continue;
            }
            // Comments put the paths of pages between backticks.
            for piece in line.split('`') {
                if piece.starts_with("docs/") {
                    assert_eq!(follow_from_top(piece), Ok(()), "{path:?}: {line}");
                }
            }
        }
    }
}

#[test]
fn each_kind_of_broken_link_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.md");
    fs::write(folder.path().join("code.rs"), "fn reconcile_pool() {}").unwrap();
    let markdown = "# A pool's `status`\n\
        [fine](#a-pools-status) [`Loop::reconcile_pool`](code.rs) [web](https://example.com)\n\
        [a](missing.md) [b](page.md#missing) [`reconcile`](code.rs)";
    fs::write(&path, markdown).unwrap();

    let links = Page::read(&path).relative_links;
    let results: Vec<_> = links.iter().map(|link| follow(&path, link)).collect();

    let expected = [
        Ok(()),
        Ok(()),
        Err(Missing::File),
        Err(Missing::Heading),
        Err(Missing::Name),
    ];
    assert_eq!(results, expected);
}
