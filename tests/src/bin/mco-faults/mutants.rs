//! Shows that the checks can fail. Each mutant is a copy of the source with one guard taken out.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use crate::program::Name;
use crate::run::{Run, Stroke};
use crate::stories::Story;

struct Mutant {
    invariant: u8,
    file: &'static str,
    guard: &'static str,
    without: &'static str,
    story: Story,
    /// The model's test that must catch it.
    model: &'static str,
}

const MUTANTS: [Mutant; 5] = [
    Mutant {
        invariant: 1,
        file: "controller/src/configs/gate.rs",
        guard: "Some(version) if version == own => None,",
        without: "Some(version) if !version.is_empty() => None,",
        story: Story::Upgrade,
        model: "an_upgrade_in_either_order",
    },
    Mutant {
        invariant: 2,
        file: "controller/src/rollout/decide.rs",
        guard: "limit: control_plane_cap(nodes),",
        without: "limit: control_plane_cap(nodes) + 1,",
        story: Story::Upgrade,
        model: "an_upgrade_in_either_order",
    },
    Mutant {
        invariant: 3,
        file: "operator/src/pool.rs",
        guard: "from.controller_config == *written && ",
        without: "written.generation > 0 && ",
        story: Story::Upgrade,
        model: "an_upgrade_in_either_order",
    },
    Mutant {
        invariant: 4,
        file: "operator/src/cluster_version/decide/preconditions.rs",
        guard: "true if force =>",
        without: "true if force || !summary.is_empty() =>",
        story: Story::Release,
        model: "a_downgrade",
    },
    Mutant {
        invariant: 5,
        file: "controller/src/drain/decide.rs",
        guard: "Move::Release { uncordon: ours }",
        without: "Move::Release { uncordon: cordoned }",
        story: Story::Rollout,
        model: "an_administrators_cordon",
    },
];

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub(crate) fn run() -> anyhow::Result<()> {
    // It has a build folder of its own, so that no mutant can be taken for the product.
    let copy = workspace().join("target/mutants");
    for mutant in &MUTANTS {
        write_copy(&copy, mutant)?;
        let seed = Run::seed_of(mutant.story, Name::Controller, Stroke::LoseReply, 1).to_string();
        let checks = [
            ("fault run", ["faults", "seeds", &seed].to_vec()),
            (
                "model",
                ["test", "--workspace", "--test", "model", mutant.model].to_vec(),
            ),
        ];
        for (check, words) in checks {
            let mut cargo = Command::new(env!("CARGO"));
            let output = cargo
                .args(words)
                .current_dir(&copy)
                .env("CARGO_TARGET_DIR", "target")
                .env_remove("MCO_BINARIES")
                .output()?;
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let caught = said
                .find(&format!("invariant {} is broken", mutant.invariant))
                .filter(|_| !output.status.success());
            let caught = caught.with_context(|| {
                format!("the {check} missed the mutant of {}:\n{said}", mutant.file)
            })?;
            crate::say(&format!(
                "The {check} caught it: {}",
                said[caught..]
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches(", after [")
            ))?;
        }
    }
    Ok(())
}

/// Files that are the same keep their times, so that little is built again.
fn write_copy(copy: &Path, mutant: &Mutant) -> anyhow::Result<()> {
    let (root, is_source) = (workspace(), |entry: &walkdir::DirEntry| {
        !["target", "dist", ".git"]
            .iter()
            .any(|name| entry.file_name() == *name)
    });
    for entry in walkdir::WalkDir::new(&root)
        .into_iter()
        .filter_entry(is_source)
    {
        let entry = entry?;
        let name = entry.path().strip_prefix(&root)?;
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy.join(name))?;
            continue;
        }
        let bytes = if name == Path::new(mutant.file) {
            mutated(mutant)?.into()
        } else {
            std::fs::read(entry.path())?
        };
        if std::fs::read(copy.join(name)).ok().as_ref() != Some(&bytes) {
            std::fs::write(copy.join(name), bytes)?;
        }
    }
    Ok(())
}

fn mutated(
    Mutant {
        file,
        guard,
        without,
        ..
    }: &Mutant,
) -> anyhow::Result<String> {
    let source = std::fs::read_to_string(workspace().join(file))?;
    ensure!(
        source.matches(guard).count() == 1,
        "{file} no longer has {guard:?} once; bring its mutant up to date"
    );
    Ok(source.replace(guard, without))
}

#[test]
fn every_guard_is_still_where_its_mutant_looks_for_it() -> anyhow::Result<()> {
    MUTANTS
        .iter()
        .try_for_each(|mutant| mutated(mutant).map(drop))
}
