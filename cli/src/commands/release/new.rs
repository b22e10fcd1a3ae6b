//! The flags of `release new`, and the contents that it builds from a folder of manifests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use mco_release::{Contents, Draft, PullSpec, is_manifest_file};
use walkdir::{DirEntry, WalkDir};

const MAX_MANIFEST_BYTES: u64 = 256 << 20;
const ARCHITECTURES: [&str; 5] = ["amd64", "arm64", "ppc64le", "riscv64", "s390x"];

const EXAMPLE: &str = "\
Example:
  kubectl mco release new --name 1.2.0 --from-dir manifests/ \
--to-image registry.example.com/release:1.2.0";

/// Build a release from a folder of manifests, push it, and print its name by digest
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct NewArgs {
    /// The release's semantic version
    #[arg(long, value_name = "VERSION")]
    name: semver::Version,
    /// The folder of manifests. Files named 0000_<run level>_<component>_<rest> are applied by
    /// level
    #[arg(short, long, value_name = "DIR")]
    from_dir: PathBuf,
    /// Where to push the release, with a tag
    #[arg(long, value_name = "IMAGE")]
    pub(super) to_image: PullSpec,
    /// Record a component's image. Repeat it for more
    #[arg(long, value_name = "NAME=IMAGE", value_parser = parse_component_image)]
    image: Vec<ComponentImage>,
    /// The architectures, such as amd64,arm64. Several make a multi-architecture release [default:
    /// this machine's]
    #[arg(long, value_delimiter = ',', value_parser = ARCHITECTURES)]
    arch: Vec<String>,
    /// Where people can read about the release
    #[arg(long)]
    url: Option<String>,
}

impl NewArgs {
    /// The architectures that `--arch` names, sorted and without repeats.
    pub(super) fn architectures(&self) -> Vec<String> {
        let mut architectures = self.arch.clone();
        architectures.sort();
        architectures.dedup();
        architectures
    }
}

#[derive(Clone)]
struct ComponentImage {
    component: String,
    image: PullSpec,
}

fn parse_component_image(text: &str) -> anyhow::Result<ComponentImage> {
    match text.split_once('=') {
        Some((component, image)) if !component.is_empty() => Ok(ComponentImage {
            component: component.to_owned(),
            image: image.parse()?,
        }),
        _ => bail!("write NAME=IMAGE"),
    }
}

pub(super) fn build_contents(args: &NewArgs) -> anyhow::Result<Contents> {
    let mut draft = Draft::new(args.name.clone());
    draft.url = args.url.clone();
    draft.multi = args.architectures().len() > 1;
    for ComponentImage { component, image } in &args.image {
        draft.images.insert(component.clone(), image.to_string());
    }

    add_manifests(&mut draft, &args.from_dir)?;
    draft.contents()
}

fn add_manifests(draft: &mut Draft, folder: &Path) -> anyhow::Result<()> {
    ensure!(
        folder.is_dir(),
        "--from-dir {folder:?} is not a folder; name the one that holds the manifests"
    );

    let mut manifest_count = 0;
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(is_not_hidden) {
        let entry = entry?;
        let path = entry.path();
        let name = entry.file_name().to_string_lossy();

        let looks_like_manifest = is_manifest_file(&name.to_lowercase()) && !path.is_dir();
        if !looks_like_manifest {
            continue;
        }
        // A file that the operator would not read is refused, so that it is not left out unnoticed.
        ensure!(
            entry.depth() == 1 && is_manifest_file(&name),
            "{path:?} would be left out; \
             put it directly in {folder:?}, with its ending in lower case"
        );

        add_manifest(draft, &name, path).with_context(|| path.display().to_string())?;
        manifest_count += 1;
    }

    ensure!(
        manifest_count > 0,
        "{folder:?} has no .yaml, .yml or .json file; name the folder that holds the manifests"
    );
    Ok(())
}

fn is_not_hidden(entry: &DirEntry) -> bool {
    !entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn add_manifest(draft: &mut Draft, name: &str, path: &Path) -> anyhow::Result<()> {
    ensure!(
        path.is_file() && path.metadata()?.len() <= MAX_MANIFEST_BYTES,
        "it must be a file of at most 256 MiB"
    );
    draft.add(name, &fs::read(path)?)
}
