//! `create`: a MachineConfig from local files, so that nobody encodes by hand.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use base64::Engine;
use mco_crds::Selector;
use mco_crds::names::label;
use mco_manifests::{Kind, Manifests};
use mco_render::{Inputs, Settings};
use serde_json::{Map, Value, json};

use crate::input::State;
use crate::output::{Format, Output};

/// Every OpenShift since 4.7 reads it, and nothing that this command writes needs more.
const IGNITION_VERSION: &str = "3.2.0";
/// Smaller files stay readable in the manifest.
const COMPRESS_FROM: usize = 16 << 10;
const FILE_LIMIT: u64 = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  kubectl mco create 50-worker-chrony --file /etc/chrony.conf=chrony.conf > chrony.yaml
  kubectl mco create 50-infra-tune --role infra --tree rootfs/ --unit tune.service --kernel-arg nosmt";

/// Print a MachineConfig for local files, units and kernel arguments. Every flag but --role can be repeated
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Its name. Later names win, so begin with a number, as in 50-worker-chrony
    name: String,
    /// The pool that it is for
    #[arg(long, default_value = "worker")]
    role: String,
    /// Write the local file LOCAL to PATH, as 0644, or 0755 if it is executable; a private file stays private
    #[arg(long, value_name = "PATH=LOCAL", value_parser = pair)]
    file: Vec<(String, String)>,
    /// Write every file and link below this folder, as if it were /
    #[arg(long, value_name = "DIR")]
    tree: Vec<PathBuf>,
    /// Give a file another mode, in octal
    #[arg(long, value_name = "PATH=MODE", value_parser = pair)]
    mode: Vec<(String, String)>,
    /// Give a file another owner than root
    #[arg(long, value_name = "PATH=USER[:GROUP]", value_parser = pair)]
    owner: Vec<(String, String)>,
    /// Add this unit file, enabled if it has an [Install] section
    #[arg(long, value_name = "LOCAL")]
    unit: Vec<PathBuf>,
    /// Add a drop-in to a unit
    #[arg(long, value_name = "UNIT=LOCAL", value_parser = pair)]
    dropin: Vec<(String, String)>,
    /// Enable a unit
    #[arg(long, value_name = "UNIT")]
    enable: Vec<String>,
    /// Disable a unit
    #[arg(long, value_name = "UNIT")]
    disable: Vec<String>,
    /// Mask a unit
    #[arg(long, value_name = "UNIT")]
    mask: Vec<String>,
    /// Add a kernel argument
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    kernel_arg: Vec<String>,
    /// Let the public keys in this file log in as core
    #[arg(long, value_name = "LOCAL")]
    ssh_key: Vec<PathBuf>,
    /// Install an OS extension
    #[arg(long, value_name = "NAME")]
    extension: Vec<String>,
    /// Wrap this Ignition config, in JSON, in place of the flags for files, units and keys
    #[arg(long, value_name = "LOCAL", conflicts_with_all = ["file", "tree", "mode", "owner", "unit", "dropin", "enable", "disable", "mask", "ssh_key"])]
    ignition: Option<PathBuf>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("write both parts, with = between them")
}

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<u8> {
    let config = match &args.ignition {
        Some(path) => serde_json::from_str(&read_text(path)?)
            .with_context(|| format!("--ignition {path:?} is not JSON"))?,
        None => ignition(args)?,
    };
    let spec = without_empty(
        json!({"config": config, "kernelArguments": args.kernel_arg, "extensions": args.extension}),
    );
    ensure!(
        spec != json!({}),
        "there is nothing to put in it; add --file, --unit, --kernel-arg or another flag from --help"
    );
    let object = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": args.name, "labels": {label::ROLE: args.role}},
        "spec": spec,
    });
    check(&object, output)?;
    output.page.data(args.output, &object);
    Ok(0)
}

/// The same checks as `validate`, so that what is printed is known to render.
fn check(object: &Value, output: &mut Output) -> anyhow::Result<()> {
    let mut manifests = Manifests::default();
    manifests.add("", object.to_string().into_bytes());
    let mut problems = std::mem::take(&mut manifests.problems);
    let state = State::new(manifests);
    let selector = Selector::new(Some(&serde_json::from_value(
        json!({"matchLabels": object["metadata"]["labels"]}),
    )?))?;
    for (source, config) in state.sources().zip(state.manifests.of(Kind::MachineConfig)) {
        let rendered = Inputs::select(&selector, [source]).render("", &Settings::default(), None);
        let of_whole = rendered.map_or_else(|errors| errors, |rendered| rendered.warnings);
        problems.extend(
            state.problems_of(source).chain(
                of_whole
                    .iter()
                    .map(|found| state.manifests.problem(found, config)),
            ),
        );
    }
    output.problems.extend(
        problems
            .into_iter()
            .map(mco_manifests::Problem::without_file),
    );
    output.check()
}

fn ignition(args: &Args) -> anyhow::Result<Value> {
    let (files, links) = entries(args)?;
    let mut keys = Vec::new();
    for path in &args.ssh_key {
        let text = read_text(path)?;
        keys.extend(
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(str::to_owned),
        );
    }
    let users = Vec::from_iter(
        (!keys.is_empty()).then(|| json!({"name": "core", "sshAuthorizedKeys": keys})),
    );
    let mut config = without_empty(json!({
        "storage": without_empty(json!({"files": files, "links": links})),
        "systemd": without_empty(json!({"units": units(args)?})),
        "passwd": without_empty(json!({"users": users})),
    }));
    if config != json!({}) {
        config["ignition"]["version"] = IGNITION_VERSION.into();
    }
    Ok(config)
}

/// The files and the links.
fn entries(args: &Args) -> anyhow::Result<(Vec<Value>, Vec<Value>)> {
    let (mut files, mut links) = (BTreeMap::new(), Vec::new());
    for root in &args.tree {
        ensure!(
            root.is_dir(),
            "--tree {root:?} is not a folder; check the path"
        );
        for entry in walkdir::WalkDir::new(root)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git")
        {
            let entry = entry?;
            let path = format!("/{}", utf8(entry.path().strip_prefix(root)?)?);
            if entry.path_is_symlink() {
                links.push(json!({"path": path, "target": utf8(&entry.path().read_link()?)?}));
            } else if entry.file_type().is_file() {
                files.insert(path.clone(), file(&path, entry.path())?);
            }
        }
    }
    for (path, local) in &args.file {
        ensure!(
            path.starts_with('/'),
            "--file {path:?} is not an absolute path; write the node's path first, as in /etc/motd=motd.txt"
        );
        files.insert(path.clone(), file(path, local.as_ref())?);
    }
    let unknown = |flag, path| {
        format!("{flag} names {path:?}, which no --file or --tree writes; check the path")
    };
    for (path, mode) in &args.mode {
        let mode = u32::from_str_radix(mode, 8)
            .ok()
            .with_context(|| format!("--mode {mode:?} is not octal; write one such as 0640"))?;
        files
            .get_mut(path)
            .with_context(|| unknown("--mode", path))?["mode"] = mode.into();
    }
    for (path, owner) in &args.owner {
        let file = files
            .get_mut(path)
            .with_context(|| unknown("--owner", path))?;
        for (key, account) in ["user", "group"]
            .into_iter()
            .zip(owner.splitn(2, ':'))
            .filter(|(_, account)| !account.is_empty())
        {
            file[key] = account
                .parse::<u32>()
                .map_or_else(|_| json!({"name": account}), |id| json!({"id": id}));
        }
    }
    Ok((files.into_values().collect(), links))
}

fn file(path: &str, local: &Path) -> anyhow::Result<Value> {
    let bytes = read(local)?;
    let mut contents = json!({"source": mco_render::data_url(&bytes)});
    if bytes.len() >= COMPRESS_FROM {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(&bytes)?;
        let source = format!(
            "data:;base64,{}",
            base64::engine::general_purpose::STANDARD.encode(encoder.finish()?)
        );
        if source.len() < contents["source"].as_str().map_or(0, str::len) {
            contents = json!({"source": source, "compression": "gzip"});
        }
    }
    Ok(json!({"path": path, "mode": mode(local)?, "overwrite": true, "contents": contents}))
}

/// Only two facts are taken from the local mode, since the rest depends on who checked the file out.
fn mode(local: &Path) -> anyhow::Result<u32> {
    let metadata = local.metadata()?;
    #[cfg(unix)]
    let local = std::os::unix::fs::PermissionsExt::mode(&metadata.permissions());
    #[cfg(not(unix))]
    let local = 0o644;
    // A pipe, as from <(command), says nothing about its contents.
    let (executable, private) = (local & 0o100 != 0, local & 0o004 == 0);
    Ok(match (executable && metadata.is_file(), private) {
        (true, true) => 0o700,
        (true, false) => 0o755,
        (false, true) => 0o600,
        (false, false) => 0o644,
    })
}

fn units(args: &Args) -> anyhow::Result<Vec<Value>> {
    let mut units = BTreeMap::<String, Map<_, _>>::new();
    let mut set = |name: &str, key: &str, value: Value| {
        drop(
            units
                .entry(name.into())
                .or_default()
                .insert(key.into(), value),
        )
    };
    for path in &args.unit {
        let (name, text) = (file_name(path)?, read_text(path)?);
        // A template, such as getty@.service, is enabled through its instances.
        if mco_render::is_installable(&text) && !name.contains("@.") {
            set(name, "enabled", true.into());
        }
        set(name, "contents", text.into());
    }
    let mut dropins = BTreeMap::<_, Vec<_>>::new();
    for (unit, path) in &args.dropin {
        dropins.entry(unit).or_default().push(
            json!({"name": file_name(path.as_ref())?, "contents": read_text(path.as_ref())?}),
        );
    }
    dropins
        .into_iter()
        .for_each(|(unit, dropins)| set(unit, "dropins", dropins.into()));
    if let Some(both) = args.enable.iter().find(|unit| args.disable.contains(unit)) {
        bail!("{both:?} is under both --enable and --disable; keep one");
    }
    for (names, key, value) in [
        (&args.enable, "enabled", true),
        (&args.disable, "enabled", false),
        (&args.mask, "mask", true),
    ] {
        names.iter().for_each(|name| set(name, key, value.into()));
    }
    Ok(units
        .into_iter()
        .map(|(name, fields)| {
            [("name".into(), name.into())]
                .into_iter()
                .chain(fields)
                .collect::<Map<_, _>>()
                .into()
        })
        .collect())
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(FILE_LIMIT + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("check the path {path:?}"))?;
    ensure!(
        bytes.len() as u64 <= FILE_LIMIT,
        "{path:?} is larger than 64 MiB; ship it in the OS image or a container image"
    );
    Ok(bytes)
}

/// For what is text by nature. A Windows editor's byte order mark and line ends would break a unit.
fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = mco_manifests::decode(read(path)?)
        .ok()
        .with_context(|| format!("{path:?} is not text; save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n"))
}

fn file_name(path: &Path) -> anyhow::Result<&str> {
    utf8(path.file_name().unwrap_or_default().as_ref())
}

fn utf8(path: &Path) -> anyhow::Result<&str> {
    path.to_str()
        .with_context(|| format!("{path:?} is not UTF-8; rename it"))
}

fn without_empty(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| *value != json!([]) && *value != json!({}));
    }
    object
}
