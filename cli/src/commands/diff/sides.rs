//! Loads the configs that `diff` compares, from files or from the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{bail, ensure};
use mco_manifests::{Kind, Object, Problem};
use mco_render::{HostConfig, pool_of};
use serde_json::Value;

use crate::change::{Change, Request};
use crate::commands::render::render_or_fail;
use crate::input::{FileArgs, ObjectReference, snapshot_of_files};
use crate::output::Output;
use crate::snapshot::{Assumptions, Snapshot};

/// One of two configs that are compared.
pub(super) struct Side {
    /// The name under which the config is shown.
    pub(super) label: String,
    pub(super) config: HostConfig,
    left_out: LeftOut,
    /// The pools whose nodes get the config.
    pools: Vec<String>,
}

/// What a side's files hold that can change nodes, and that its config does not show.
#[derive(Default)]
struct LeftOut {
    objects: Vec<Value>,
    /// Whether some of it could not be read as an object, and so cannot be compared.
    has_unread: bool,
}

impl Side {
    fn new(label: String, config: HostConfig, pools: Vec<String>) -> Self {
        Self {
            label,
            config,
            left_out: LeftOut::default(),
            pools,
        }
    }
}

/// Whether two sides differ in anything that their configs do not show.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unshown {
    Same,
    Differs,
    MayDiffer,
}

pub(super) struct Pair {
    pub(super) old: Side,
    pub(super) new: Side,
}

impl Pair {
    /// The pools whose nodes get the new config or, if that is none, the old one.
    pub(super) fn pools(&self) -> impl Iterator<Item = &str> {
        let side = if self.new.pools.is_empty() {
            &self.old
        } else {
            &self.new
        };
        side.pools.iter().map(String::as_str)
    }

    pub(super) fn unshown(&self) -> Unshown {
        let old = &self.old.left_out;
        let new = &self.new.left_out;
        if old.has_unread || new.has_unread || old.objects != new.objects {
            Unshown::MayDiffer
        } else {
            Unshown::Same
        }
    }
}

pub(super) struct SideLoader<'a> {
    /// The cluster. It is empty if no argument refers to it.
    pub(super) live: &'a Snapshot,
    pub(super) files: &'a FileArgs,
    pub(super) assumptions: &'a Assumptions,
    /// The pool for which files are rendered, if `--pool` names one.
    pub(super) pool_name: Option<&'a str>,
    pub(super) output: &'a mut Output,
}

impl SideLoader<'_> {
    /// Loads the config that one argument names. A pool stands for its target.
    pub(super) fn load(&mut self, argument: &Path) -> anyhow::Result<Side> {
        let Some(reference) = ObjectReference::parse_allowing_rendered_name(argument) else {
            return self.load_from_files(argument);
        };
        if reference.kind == Kind::MachineConfigPool {
            let pool = self.live.pool(reference.name)?;
            return self.load_from_cluster(pool.target());
        }
        self.load_from_cluster(reference.name)
    }

    /// Pairs the config that a pool last finished rolling out with the pool's target.
    pub(super) fn finished_config_and_target(&mut self, argument: &Path) -> anyhow::Result<Pair> {
        let pool = match ObjectReference::parse(argument) {
            Some(reference) if reference.kind == Kind::MachineConfigPool => {
                self.live.pool(reference.name)?
            }
            _ => bail!(
                "name two configs, or one pool as mcp/NAME, \
                 or compare files with the cluster through -f"
            ),
        };

        let finished_config = pool.object.value["status"]["configuration"]["name"].as_str();
        Ok(Pair {
            old: self.load_from_cluster(finished_config.unwrap_or_default())?,
            new: self.load_from_cluster(pool.target())?,
        })
    }

    /// Pairs each MachineConfig that the files hold, or that is generated from them, as it is in the
    /// cluster and as it would be. A config that one side lacks is the empty config there.
    pub(super) fn before_and_after_apply(&mut self, request: &Request) -> (Vec<Pair>, Unshown) {
        let problems = &mut self.output.problems;
        let change = Change::make(self.live, request, problems);

        for manifest in request
            .applied
            .iter()
            .filter(|object| object.kind == Kind::NodeConfig)
        {
            problems.extend(manifest.check_keys_of_node_config());
        }

        let mut files_by_config = BTreeMap::new();
        let edited = change.edits.iter().map(|edit| &edit.manifest);
        for manifest in request.applied.iter().chain(edited) {
            if manifest.kind == Kind::MachineConfig {
                files_by_config.insert(&manifest.name, manifest.file());
            }
        }
        for (name, generators) in &change.consequences.causes {
            // A NodeConfig that only its ConfigMap changes is from the dump, and not from the user.
            let mut edited = generators
                .iter()
                .filter(|cause| change.edited(cause.kind, &cause.name).is_some());
            let cause = edited.next().or(generators.first());
            files_by_config.insert(name, cause.and_then(Object::file));
        }

        let mut pairs = Vec::new();
        for (name, file) in files_by_config {
            if let Some(source) = change.after.source(name) {
                problems.extend(change.after.problems_of(source));
            }
            let old = self.live.host_config(name).unwrap_or_default();
            let new = change.after.host_config(name).unwrap_or_default();
            pairs.push(Pair {
                old: Side::new(format!("mc/{name}"), old, pools_with(self.live, name)),
                new: Side::new(
                    file.unwrap_or(name).to_owned(),
                    new,
                    pools_with(&change.after, name),
                ),
            });
        }

        let unshown = if !change.consequences.effects.is_empty() {
            Unshown::Differs
        } else if !change.consequences.not_previewed.is_empty() {
            Unshown::MayDiffer
        } else {
            Unshown::Same
        };
        problems.extend(change.consequences.into_warnings());
        (pairs, unshown)
    }

    fn load_from_cluster(&mut self, name: &str) -> anyhow::Result<Side> {
        ensure!(
            !name.is_empty(),
            "the pool has no such config yet; see: oc get mcp"
        );
        let Some(object) = self.live.machine_config(name) else {
            bail!("the cluster has no MachineConfig {name:?}; see: oc get mc");
        };
        let config = read_host_config(self.live, object, self.output)?;
        Ok(Side::new(
            format!("mc/{name}"),
            config,
            pools_with(self.live, name),
        ))
    }

    fn load_from_files(&mut self, path: &Path) -> anyhow::Result<Side> {
        let label = path.to_string_lossy().into_owned();
        let files = self.files.read_paths(&[path.to_owned()], self.output);
        let objects: Vec<Object> = files.objects().cloned().collect();
        let (snapshot, omissions) = snapshot_of_files(files, self.assumptions, self.output);
        let left_out = find_left_out(&snapshot, &objects, &omissions);
        self.output.problems.extend(omissions);
        self.output.fail_on_errors()?;

        let objects: Vec<_> = snapshot.manifests.of(Kind::MachineConfig).collect();
        let config = match (objects.as_slice(), self.pool_name) {
            ([], _) => bail!("{label} holds no MachineConfig; check the path, or add -R"),
            ([only], None) => read_host_config(&snapshot, only, self.output)?,
            // A config that is not a source has been rendered already, so `--pool` does not apply.
            ([only], Some(_)) if snapshot.source(&only.name).is_none() => {
                read_host_config(&snapshot, only, self.output)?
            }
            // A NodeConfig has the same MachineConfig for each of its roles.
            ([first, rest @ ..], None)
                if snapshot
                    .source(&first.name)
                    .is_some_and(|source| source.node_config().is_some())
                    && rest.iter().all(|other| other.spec() == first.spec()) =>
            {
                read_host_config(&snapshot, first, self.output)?
            }
            (_, Some(pool_name)) => {
                let pool = snapshot.pool(pool_name)?;
                render_or_fail(&snapshot, &pool, self.output)?.host
            }
            (several, None) => bail!(
                "{label} holds {} MachineConfigs; add --pool to compare what they render to",
                several.len()
            ),
        };
        Ok(Side {
            label,
            config,
            left_out,
            pools: Vec::from_iter(self.pool_name.map(str::to_owned)),
        })
    }
}

/// The pools that select a MachineConfig, or the one for which it was rendered.
fn pools_with(snapshot: &Snapshot, config_name: &str) -> Vec<String> {
    let Some(source) = snapshot.source(config_name) else {
        return Vec::from_iter(pool_of(config_name).map(str::to_owned));
    };
    let pools = snapshot.pools().filter(|pool| pool.selects(source));
    pools.map(|pool| pool.name().to_owned()).collect()
}

/// The objects that `omissions` are about, and those of the kinds that no config ever shows.
fn find_left_out(snapshot: &Snapshot, objects: &[Object], omissions: &[Problem]) -> LeftOut {
    let mut left_out = LeftOut {
        objects: Vec::new(),
        has_unread: omissions.iter().any(|omission| omission.object.is_none()),
    };
    let labels: BTreeSet<_> = omissions
        .iter()
        .flat_map(|omission| &omission.object)
        .collect();
    for object in objects {
        // Most objects that stand for a Secret have nothing to do with nodes.
        let is_unknown = matches!(object.kind, Kind::Other(_))
            && (!object.kind.stands_for_secret() || snapshot.refers_to(object));
        if labels.contains(&object.label()) || is_unknown {
            left_out.objects.push(object.value.clone());
        }
    }
    left_out
}

/// Works out what one MachineConfig means on a node.
fn read_host_config(
    snapshot: &Snapshot,
    object: &Object,
    output: &mut Output,
) -> anyhow::Result<HostConfig> {
    // A config that the user wrote must pass every check. One that a cluster has stored need only
    // be readable, because its mistakes may be the very thing that the user is fixing.
    let is_written_by_user = object.file().is_some() && object.value["metadata"]["uid"].is_null();
    if is_written_by_user && let Some(source) = snapshot.source(&object.name) {
        output.problems.extend(snapshot.problems_of(source));
    }

    let result = HostConfig::read(&object.name, &object.value["spec"]);
    if let Err(errors) = &result {
        for error in errors {
            output.problems.push(Problem::of(error, object));
        }
    }
    output.fail_on_errors()?;
    Ok(result.unwrap_or_default())
}
