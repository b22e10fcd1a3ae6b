//! `release` builds and inspects the images with which a cluster is upgraded.

mod credential_helper;
mod credentials;
mod new;
mod print;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use mco_release::{Credentials, HttpClient, Payload, PullSpec, Registry};

use self::credentials::load_credentials;
use self::new::{NewArgs, build_contents};
use self::print::{ReleaseJson, print_summary};
use crate::exit::Exit;
use crate::output::style::PLAIN;
use crate::output::{Format, Output, Page};

/// How long a registry may be silent.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Build and inspect release images, which `oc adm upgrade` moves a cluster between
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// The registries' logins [default: $REGISTRY_AUTH_FILE, then those of podman login, then of
    /// docker login]
    #[arg(short = 'a', long, value_name = "FILE", global = true)]
    registry_config: Option<PathBuf>,
    /// Print data in place of a summary
    #[arg(short, long, value_name = "FORMAT", global = true)]
    output: Option<Format>,
}

#[derive(clap::Subcommand)]
enum Command {
    New(NewArgs),
    Info(InfoArgs),
}

/// Show a release's version, images and objects
#[derive(clap::Args)]
struct InfoArgs {
    /// The release image
    image: PullSpec,
    /// Which image of a multi-architecture release to read [default: this machine's]
    #[arg(long)]
    arch: Option<String>,
}

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<Exit> {
    let image = match &args.command {
        Command::New(new_args) => &new_args.to_image,
        Command::Info(info_args) => &info_args.image,
    };
    let credentials = load_credentials(args.registry_config.as_deref(), image, output)?;

    let page = &mut output.page;
    match &args.command {
        Command::New(new_args) => run_new(new_args, &credentials, args.output, page)?,
        Command::Info(info_args) => run_info(info_args, &credentials, args.output, page)?,
    }
    Ok(Exit::Success)
}

fn run_new(
    args: &NewArgs,
    credentials: &Credentials,
    format: Option<Format>,
    page: &mut Page,
) -> anyhow::Result<()> {
    let image = &args.to_image;
    let architectures = args.architectures();
    let contents = build_contents(args)?;

    // Load the release as the operator will, so that a release that it would refuse is not pushed.
    let payload = Payload::load(&contents, &image.to_string())?;
    let digest = registry_of(image, credentials)
        .push(&contents, &architectures)
        .with_context(|| format!("cannot push {image}"))?;
    let pinned_image = image.pinned_to(&digest);

    match format {
        Some(format) => {
            let json = ReleaseJson::new(&payload, &pinned_image, &architectures);
            page.data(format, &json)?;
        }
        None => page.line(PLAIN, pinned_image),
    }
    Ok(())
}

fn run_info(
    args: &InfoArgs,
    credentials: &Credentials,
    format: Option<Format>,
    page: &mut Page,
) -> anyhow::Result<()> {
    let image = &args.image;
    let pulled = registry_of(image, credentials)
        .pull(args.arch.as_deref())
        .with_context(|| format!("cannot pull {image}"))?;

    let pinned_image = image.pinned_to(&pulled.digest);
    let payload = Payload::load(&pulled.contents, &pinned_image)
        .with_context(|| format!("cannot load {image}"))?;

    match format {
        Some(format) => {
            let json = ReleaseJson::new(&payload, &pinned_image, &pulled.architectures);
            page.data(format, &json)?;
        }
        None => print_summary(page, &payload, &pulled.architectures),
    }
    Ok(())
}

fn registry_of(image: &PullSpec, credentials: &Credentials) -> Registry {
    Registry::new(&HttpClient::new(IDLE_TIMEOUT), image, credentials)
}
