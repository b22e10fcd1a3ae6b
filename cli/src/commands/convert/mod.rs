//! `convert` turns MachineConfigs into NodeConfigs that put the same things on a host.
//!
//! | Module | Job |
//! |---|---|
//! | `pools` | The pools in which the configs meet, and the proof that their hosts get the same |
//! | `split` | Decides which items of one config move, and which stay |
//! | `entries` | Writes one item as an entry of a NodeConfig |
//! | `actions` | The `onChange` that an item has under the disruption policy |
//! | `manifests` | The NodeConfig and the remaining MachineConfig, as they are printed |

mod actions;
mod entries;
mod manifests;
mod pools;
mod split;

use anyhow::{bail, ensure};
use mco_crds::names::MACHINE_CONFIGURATION;
use mco_manifests::{Kind, Manifests, Object};
use mco_render::Severity;

use self::pools::{add_likely_pools, find_difference};
use self::split::{Conversion, Converter, KernelArguments};
use crate::change::{AbsentConfigMaps, Change, Request, generate_in_files};
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs, ObjectReference, Scope};
use crate::output::Output;
use crate::snapshot::{Origin, Snapshot, role_of};

const EXAMPLES: &str = "\
Examples:
  kubectl mco convert -f chrony.yaml -f disruption-policy.yaml > chrony-nodeconfig.yaml
  kubectl mco convert 50-worker-chrony 50-worker-tune";

/// Print NodeConfigs that put the same things on a host as some MachineConfigs do, with the same
/// actions. What cannot move is printed as a remaining MachineConfig. Nothing is hidden
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// MachineConfigs in the cluster, as NAME or mc/NAME
    #[arg(value_name = "NAME", required_unless_present_any = ["paths", "kustomizations"])]
    names: Vec<String>,

    #[command(flatten)]
    files: FileArgs,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let request = args.files.read(output)?;
    output.problems.extend_from_slice(&request.unread);
    for object in &request.in_policies {
        let problem = "it is in an ACM policy, so it is left out";
        output.problems.push(object.problem(
            Severity::Warning,
            &[],
            problem,
            "pass it in a file of its own",
        ));
    }
    output.fail_on_errors()?;
    let mut snapshot = read_snapshot(args, &request, cluster, output)?;
    let configs = choose_configs(args, &request, &snapshot, output)?;
    output.fail_on_errors()?;
    ensure!(
        !configs.is_empty(),
        "there is no MachineConfig to convert; check the paths, or add -R"
    );
    add_likely_pools(&mut snapshot);

    let conversions = convert_and_verify(&snapshot, &configs, output)?;
    warn_of_default_policy(&snapshot, output);
    for conversion in conversions {
        output.problems.extend(conversion.notes);
        if let Some(node_config) = &conversion.node_config {
            output.page.yaml_document(node_config)?;
        }
        if let Some(remainder) = &conversion.remainder {
            output.page.yaml_document(remainder)?;
        }
    }
    Ok(Exit::Success)
}

/// The files on top of the cluster if an argument names that, and otherwise the files alone.
fn read_snapshot(
    args: &Args,
    request: &Request,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<Snapshot> {
    let snapshot = if args.names.is_empty() && !cluster.is_named() {
        let mut manifests = Manifests::default();
        for object in &request.applied {
            manifests.put(object.clone());
        }
        // A config may change only the mode of a file that is in none of these files.
        let mut snapshot =
            Snapshot::new(manifests, Origin::PartOfRepository, &cluster.assumptions());
        generate_in_files(
            &mut snapshot,
            AbsentConfigMaps::Tolerate,
            &mut output.problems,
        );
        snapshot
    } else {
        let before = cluster.read_for(request, Scope::All, output)?;
        Change::make(&before, request, &mut output.problems).after
    };
    ensure!(
        !snapshot.is_openshift(),
        "OpenShift has no NodeConfig; to convert configs for a cluster with mco-rs, save them and \
         pass only the files"
    );
    Ok(snapshot)
}

fn choose_configs(
    args: &Args,
    request: &Request,
    snapshot: &Snapshot,
    output: &mut Output,
) -> anyhow::Result<Vec<Object>> {
    let mut names = Vec::new();
    for object in request
        .applied
        .iter()
        .filter(|object| object.kind == Kind::MachineConfig)
    {
        names.push(object.name.as_str());
    }
    for argument in &args.names {
        names.push(match ObjectReference::parse(argument.as_ref()) {
            Some(reference) if reference.kind == Kind::MachineConfig => reference.name,
            _ => argument,
        });
    }
    names.sort_unstable();
    names.dedup();

    let mut configs = Vec::new();
    for name in names {
        let Some(config) = snapshot.machine_config(name) else {
            bail!(
                "the cluster has no MachineConfig {name:?}; see kubectl get mc, \
                 or pass a file with -f"
            );
        };
        match snapshot.source(name) {
            Some(source) if source.generated_by().is_none() && source.node_config().is_none() => {
                output.problems.extend(snapshot.problems_of(source));
                configs.push(config.clone());
            }
            _ => {
                let problem = "a controller generates it, so it is left out";
                output.problems.push(config.problem(
                    Severity::Warning,
                    &[],
                    problem,
                    "convert only your own",
                ));
            }
        }
    }
    Ok(configs)
}

/// The order of the kernel's arguments follows the names of the configs, and a NodeConfig drops
/// repeats. So the arguments move only if the command line comes out the same.
fn convert_and_verify(
    snapshot: &Snapshot,
    configs: &[Object],
    output: &mut Output,
) -> anyhow::Result<Vec<Conversion>> {
    for pool in snapshot.pools() {
        if configs
            .iter()
            .any(|config| pool.selects_role(role_of(config)))
        {
            snapshot.render(&pool, &mut output.problems);
        }
    }
    let policy = snapshot.disruption_policy(snapshot, &mut output.problems);
    output.fail_on_errors()?;

    let converter = Converter::new(snapshot, &policy);
    let mut difference = String::new();
    for kernel_arguments in [KernelArguments::Move, KernelArguments::Stay] {
        let convert = |config| converter.convert(config, kernel_arguments);
        let conversions: Vec<_> = configs.iter().map(convert).collect();
        match find_difference(snapshot, &conversions) {
            Some(found) => difference = found,
            None => return Ok(conversions),
        }
    }
    bail!(
        "the hosts would not get the same from NodeConfigs: {difference}; \
         convert fewer configs at a time to find the cause"
    )
}

fn warn_of_default_policy(snapshot: &Snapshot, output: &mut Output) {
    let configuration = snapshot
        .manifests
        .get(Kind::MachineConfiguration, MACHINE_CONFIGURATION);
    if configuration.is_none() && !snapshot.origin.is_cluster() {
        output.warn(
            "the files have no MachineConfiguration, so the actions are \
             those of the built-in disruption policy",
            "if your cluster has rules of its own, add them with -f, \
             or name the cluster with --context",
        );
    }
}
