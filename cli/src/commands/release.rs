//! `release`: builds and inspects the images that a cluster is upgraded with.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use mco_release::{Action, Credentials, Draft, Manifest, Payload, PullSpec, Registry};
use mco_web::Web;
use serde_json::json;

use crate::output::{Format, Output, Style, counted};

const PATIENCE: Duration = Duration::from_secs(30);

/// Build and inspect release images, which `oc adm upgrade` moves a cluster between
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// The registries' logins [default: $REGISTRY_AUTH_FILE, then those of podman login, then of docker login]
    #[arg(short = 'a', long, value_name = "FILE", global = true)]
    registry_config: Option<PathBuf>,
    /// Print data in place of a summary
    #[arg(short, long, value_name = "FORMAT", global = true)]
    output: Option<Format>,
}

#[derive(clap::Subcommand)]
enum Command {
    New(New),
    /// Show a release's version, images and objects
    Info {
        /// The release image
        image: PullSpec,
        /// Which image of a multi-architecture release to read [default: this machine's]
        #[arg(long)]
        arch: Option<String>,
    },
}

/// Build a release from a folder of manifests, push it, and print its name by digest
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kubectl mco release new --name 1.2.0 --from-dir manifests/ --to-image registry.example.com/release:1.2.0"
)]
struct New {
    /// Its semantic version
    #[arg(long, value_name = "VERSION")]
    name: semver::Version,
    /// The folder of manifests. Files named 0000_<run level>_<component>_<rest> are applied by level
    #[arg(short, long, value_name = "DIR")]
    from_dir: PathBuf,
    /// Where to push it, with a tag
    #[arg(long, value_name = "IMAGE")]
    to_image: PullSpec,
    /// Record a component's image. Repeat it for more
    #[arg(long, value_name = "NAME=IMAGE", value_parser = named_image)]
    image: Vec<(String, String)>,
    /// The architectures, such as amd64,arm64. Several make a multi-architecture release [default: this machine's]
    #[arg(long, value_delimiter = ',', value_parser = ["amd64", "arm64", "ppc64le", "riscv64", "s390x"])]
    arch: Vec<String>,
    /// Where people can read about it
    #[arg(long)]
    url: Option<String>,
}

fn named_image(text: &str) -> anyhow::Result<(String, String)> {
    let (name, image) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .context("write NAME=IMAGE")?;
    Ok((name.into(), image.parse::<PullSpec>()?.to_string()))
}

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<u8> {
    let credentials = credentials(args.registry_config.clone())?;
    let registry = |image| Registry::new(&Web::new(PATIENCE), image, &credentials);
    match &args.command {
        Command::New(new) => {
            let architectures = Vec::from_iter(BTreeSet::from_iter(new.arch.clone()));
            let contents = draft(new, architectures.len() > 1)?.contents()?;
            // What the operator would refuse is not pushed.
            let payload = Payload::load(&contents, &new.to_image.to_string())?;
            let pushed = registry(&new.to_image).push(&contents, &architectures);
            let image = new
                .to_image
                .at(&pushed.with_context(|| format!("cannot push {}", new.to_image))?);
            match args.output {
                Some(format) => output
                    .page
                    .data(format, &data(&payload, &image, &architectures)),
                None => output.page.line(Style::Plain, image),
            }
        }
        Command::Info { image, arch } => {
            let pulled = registry(image)
                .pull(arch.as_deref())
                .with_context(|| format!("cannot pull {image}"))?;
            let pinned = image.at(&pulled.digest);
            let payload = Payload::load(&pulled.contents, &pinned)
                .with_context(|| format!("cannot load {image}"))?;
            match args.output {
                Some(format) => output
                    .page
                    .data(format, &data(&payload, &pinned, &pulled.architectures)),
                None => summarise(&payload, &pulled.architectures, output),
            }
        }
    }
    Ok(0)
}

fn credentials(named: Option<PathBuf>) -> anyhow::Result<Credentials> {
    let below =
        |variable, path| std::env::var_os(variable).map(|folder| PathBuf::from(folder).join(path));
    let usual = [
        below("XDG_RUNTIME_DIR", "containers/auth.json"),
        below("DOCKER_CONFIG", "config.json").or_else(|| below("HOME", ".docker/config.json")),
    ];
    let named = named.or_else(|| std::env::var_os("REGISTRY_AUTH_FILE").map(PathBuf::from));
    let Some(path) = named.or_else(|| usual.into_iter().flatten().find(|path| path.is_file()))
    else {
        return Ok(Credentials::default());
    };
    let read = || Credentials::parse(&std::fs::read(&path)?);
    read().map_err(|error| {
        anyhow!(
            "cannot use the logins in {path:?}: {error}; name another file with --registry-config"
        )
    })
}

fn draft(new: &New, multi: bool) -> anyhow::Result<Draft> {
    let (mut draft, folder) = (Draft::new(new.name.clone()), &new.from_dir);
    (draft.images, draft.url, draft.multi) =
        (new.image.iter().cloned().collect(), new.url.clone(), multi);
    ensure!(
        folder.is_dir(),
        "--from-dir {folder:?} is not a folder; name the one that holds the manifests"
    );
    let mut count = 0;
    let is_shown =
        |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown)
    {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        if !Draft::takes(&name.to_lowercase()) || path.is_dir() {
            continue;
        } else if entry.depth() > 1 || !Draft::takes(&name) {
            bail!(
                "{path:?} would be left out; put it directly in {folder:?}, with its ending in lower case"
            );
        }
        let mut add = || {
            ensure!(
                path.is_file() && path.metadata()?.len() <= 256 << 20,
                "it must be a file of at most 256 MiB"
            );
            draft.add(&name, &std::fs::read(path)?)
        };
        add().with_context(|| path.display().to_string())?;
        count += 1;
    }
    ensure!(
        count > 0,
        "{folder:?} has no .yaml, .yml or .json file; name the folder that holds the manifests"
    );
    Ok(draft)
}

/// Each object, with what the operator does with it.
fn objects(payload: &Payload) -> impl Iterator<Item = (&Manifest, &'static str)> {
    let action = |manifest: &Manifest| match manifest.action {
        Action::Delete => "delete",
        _ if manifest.is_expectation() => "wait",
        Action::CreateOnly => "create-only",
        Action::Apply => "apply",
    };
    payload
        .manifests
        .iter()
        .map(move |it| (it, action(it)))
        .chain(payload.left_out.iter().map(|it| (it, "left-out")))
}

fn data(payload: &Payload, image: &str, architectures: &[String]) -> serde_json::Value {
    let object = |(
        Manifest {
            file,
            api_version,
            identity,
            ..
        },
        action,
    ): (&Manifest, _)| {
        let mco_release::Identity {
            kind,
            namespace,
            name,
            ..
        } = identity;
        json!({"file": file, "apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "action": action})
    };
    json!({
        "version": payload.release.version,
        "image": image,
        "architectures": architectures,
        "url": payload.release.url,
        "images": payload.images,
        "objects": objects(payload).map(object).collect::<Vec<_>>(),
    })
}

fn summarise(payload: &Payload, architectures: &[String], output: &mut Output) {
    let release = &payload.release;
    let facts = [
        ("Version", release.version.clone()),
        ("Image", release.image.clone()),
        ("Architectures", architectures.join(", ")),
        ("URL", release.url.clone()),
        ("Contents", counted(payload.manifests.len(), "object")),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let facts = facts.map(|(name, value)| (Style::Plain, vec![format!("{name}:"), value]));
    let images = payload
        .images
        .iter()
        .map(|(name, image)| (Style::Plain, vec![name.clone(), image.clone()]));
    let rows = objects(payload).map(|(it, action)| {
        (
            Style::Plain,
            vec![it.file.clone(), it.identity.to_string(), action.into()],
        )
    });
    output.page.table("", &facts.collect::<Vec<_>>());
    for (heading, rows) in [
        (&["COMPONENT", "IMAGE"][..], images.collect::<Vec<_>>()),
        (&["FILE", "OBJECT", "ACTION"], rows.collect()),
    ] {
        if !rows.is_empty() {
            output.page.gap();
            output.page.table(
                "",
                &[
                    vec![(
                        Style::Dim,
                        heading.iter().map(|&word| word.into()).collect(),
                    )],
                    rows,
                ]
                .concat(),
            );
        }
    }
}
