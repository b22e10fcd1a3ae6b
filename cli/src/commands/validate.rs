//! `validate`: is this right?

use kube::CustomResourceExt;
use mco_crds::RolloutPolicy;
use mco_crds::names::{MASTER, WORKER, label};
use mco_manifests::{Kind, Object, Problem};
use mco_render::{Severity, Source};
use serde_json::{Value, json};

use crate::input::{self, Files, Pool, State};
use crate::output::{Format, Output, Style, counted};

const POOL_KEYS: [&str; 7] = [
    "machineConfigSelector",
    "nodeSelector",
    "maxUnavailable",
    "paused",
    "configuration",
    "pinnedImageSets",
    "osImageStream",
];

/// Check MachineConfigs, pools and RolloutPolicies, each alone and merged. Needs no cluster; exits 1 if there are errors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl mco validate -R -f manifests/")]
pub(crate) struct Args {
    #[command(flatten)]
    files: Files,
    /// More files, as a pre-commit hook passes them
    #[arg(value_name = "PATH", required_unless_present = "paths")]
    more: Vec<std::path::PathBuf>,
    /// Exit 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// Print the result as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<u8> {
    let state = State::new(input::read(
        &[&args.files.paths[..], &args.more].concat(),
        args.files.recursive,
        output,
    ));
    let (configs, pools) = (
        state.sources().count(),
        state
            .pools()
            .filter(|pool| pool.object.file().is_some())
            .count(),
    );
    check(&state, &mut output.problems);

    let errors = output
        .tidy_problems()
        .iter()
        .filter(|problem| problem.is_error())
        .count();
    let warnings = output.problems.len() - errors;
    let valid = errors == 0 && (warnings == 0 || !args.strict);
    match args.output {
        Some(format) => {
            let problems = std::mem::take(&mut output.problems);
            output.page.data(
                format,
                &json!({"valid": valid, "machineConfigs": configs, "pools": pools, "problems": problems}),
            );
        }
        None => {
            let checked = format!(
                "{} and {}",
                counted(configs, "MachineConfig"),
                counted(pools, "pool")
            );
            let found = format!(
                "{}, {}",
                counted(errors, "error"),
                counted(warnings, "warning")
            );
            output.page.line(
                if valid { Style::Green } else { Style::Red },
                format!("Checked {checked}: {found}."),
            );
        }
    }
    Ok((!valid).into())
}

fn check(state: &State, problems: &mut Vec<Problem>) {
    state.machine_configuration(problems);
    let pools: Vec<_> = state.pools().collect();
    for pool in &pools {
        check_pool(pool, problems);
        // A pool may well get all its configs from the cluster.
        if state
            .inputs(pool)
            .is_ok_and(|inputs| !inputs.sources().is_empty())
            || pool
                .spec
                .configs
                .as_ref()
                .is_ok_and(|selector| selector.is_empty())
        {
            state.render(pool, state.images(pool.name()), problems);
        }
    }
    state
        .manifests
        .of(Kind::RolloutPolicy)
        .for_each(|policy| check_policy(state, policy, problems));
    for source in state.sources() {
        problems.extend(state.problems_of(source));
        problems.extend(unselected(state, source, &pools));
    }
}

/// A warning if no pool selects a config and it is not plainly meant for a pool that these files lack.
pub(crate) fn unselected(state: &State, source: &Source, pools: &[Pool]) -> Option<Problem> {
    if pools.iter().any(|pool| {
        pool.spec
            .configs
            .as_ref()
            .is_ok_and(|selector| selector.matches(|key| source.label(key)))
    }) {
        return None;
    }
    let has_cluster = pools.iter().any(|pool| !pool.spec.target.name.is_empty());
    let remedy = match source.label(label::ROLE) {
        None => format!("add the label {}: {WORKER}", label::ROLE),
        Some(role) => {
            match [MASTER, WORKER]
                .into_iter()
                .find(|known| strsim::osa_distance(&role.to_lowercase(), known) <= 2)
            {
                Some(known) => format!("did you mean the role {known}?"),
                None if role == "control-plane" => format!("the control plane's role is {MASTER}"),
                None if has_cluster => "create a pool that selects its role".into(),
                None => return None,
            }
        }
    };
    let object = state.manifests.get(Kind::MachineConfig, source.name())?;
    Some(object.problem(
        Severity::Warning,
        &["metadata", "labels"],
        "no pool selects it, so it reaches no node",
        &remedy,
    ))
}

pub(crate) fn check_pool(Pool { object, spec }: &Pool, problems: &mut Vec<Problem>) {
    let faults = [
        spec.configs.as_ref().err(),
        spec.nodes.as_ref().err(),
        spec.budget.as_ref().err(),
    ];
    problems.extend(
        faults
            .into_iter()
            .flatten()
            .map(|fault| Problem::of(fault, object)),
    );

    unknown_keys(object, &["spec"], &POOL_KEYS, problems);
    for selector in ["machineConfigSelector", "nodeSelector"] {
        unknown_keys(
            object,
            &["spec", selector],
            &["matchLabels", "matchExpressions"],
            problems,
        );
        let labels = object.value["spec"][selector]["matchLabels"]
            .as_object()
            .into_iter()
            .flatten();
        for (key, _) in labels.filter(|(_, value)| value.is_null()) {
            let keys = ["spec", selector, "matchLabels", key];
            problems.push(object.problem(
                Severity::Warning,
                &keys,
                "a label with no value is dropped from the selector",
                "write \"\"",
            ));
        }
    }
    if spec
        .nodes
        .as_ref()
        .is_ok_and(|selector| selector.is_empty())
    {
        let remedy = "select a label, such as node-role.kubernetes.io/infra: \"\"";
        problems.push(object.problem(
            Severity::Warning,
            &["spec", "nodeSelector"],
            "it is empty, and so matches no node",
            remedy,
        ));
    }
}

pub(crate) fn check_policy(state: &State, policy: &Object, problems: &mut Vec<Problem>) {
    match state.policy(&policy.name) {
        Some(Ok(read)) => problems.extend(
            read.warnings
                .iter()
                .map(|warning| Problem::of(warning, policy)),
        ),
        Some(Err(problem)) => problems.push(*problem),
        None => {}
    }
    let schema = &json!(RolloutPolicy::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        ["spec"];
    for key in strays(&policy.value["spec"], schema) {
        let problem = format!("the key {key} is unknown, so what it asks for would not be done");
        problems.push(policy.problem(
            Severity::Error,
            &["spec"],
            &problem,
            "see kubectl explain rolloutpolicy.spec",
        ));
    }
}

/// The paths of the keys that a schema does not have.
fn strays(value: &Value, schema: &Value) -> Vec<String> {
    let below = |(key, value): (&String, &Value)| match &schema["properties"][key] {
        Value::Null => vec![key.clone()],
        field => strays(value, field)
            .into_iter()
            .map(|path| format!("{key}.{path}"))
            .collect(),
    };
    match value {
        Value::Array(items) => items
            .iter()
            .flat_map(|item| strays(item, &schema["items"]))
            .collect(),
        Value::Object(fields) if schema["properties"].is_object() => {
            fields.iter().flat_map(below).collect()
        }
        _ => Vec::new(),
    }
}

fn unknown_keys(object: &Object, at: &[&str], known: &[&str], problems: &mut Vec<Problem>) {
    let keys = at
        .iter()
        .fold(&object.value, |value, key| &value[key])
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str());
    for key in keys.filter(|key| !known.contains(key)) {
        let nearest = known
            .iter()
            .min_by_key(|known| strsim::osa_distance(&key[..key.floor_char_boundary(64)], known));
        let remedy = format!(
            "check its indentation, or did you mean {}?",
            nearest.unwrap_or(&"")
        );
        problems.push(object.problem(
            Severity::Warning,
            &[at, &[key]].concat(),
            "this key is unknown, and is ignored",
            &remedy,
        ));
    }
}
