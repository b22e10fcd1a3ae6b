//! `explain`: who sets this, and whom does it override?

use mco_manifests::{Kind, Object};
use mco_render::{Item, Setter, Severity};
use serde_json::{Value, json};

use crate::input::{ClusterArgs, Files, State};
use crate::output::changes::{attributes_text, item_json};
use crate::output::{Format, Output, Page, Style};

/// Show which MachineConfigs set something, in the files or, with no -f, in the cluster. Exits 1 if none does
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kubectl mco explain /etc/chrony.conf\n  kubectl mco explain --pool worker -f manifests/ hugepages"
)]
pub(crate) struct Args {
    /// A path or a directory above some, a unit, a kernel argument, a user, an extension, or a field such as osImageURL
    what: String,
    /// Only this pool [default: all]
    #[arg(short, long)]
    pool: Option<String>,
    #[command(flatten)]
    files: Files,
    /// Print the answer as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

struct Answer {
    pool: String,
    item: Item,
    /// What the pool ends up with; `None` if it does not render.
    result: Option<mco_render::Description>,
    setters: Vec<Setter>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let state = args.files.or_cluster(cluster, output)?;
    output.check()?;
    let pools = match &args.pool {
        Some(name) => vec![state.pool(name)?],
        None => state.pools().collect(),
    };
    let mut answers = Vec::new();
    for pool in &pools {
        let Ok(provenance) = state.inputs(pool).map(|inputs| inputs.provenance()) else {
            continue;
        };
        let items: Vec<_> = provenance
            .items()
            .filter(|item| matches(item, &args.what))
            .collect();
        if items.is_empty() {
            continue;
        }
        let rendered = state.render(pool, state.images(pool.name()), &mut Vec::new());
        if rendered.is_none() {
            output.problems.push(pool.object.problem(
                Severity::Warning,
                &[],
                "it does not render, so its nodes may run something else",
                "see why with kubectl mco render",
            ));
        }
        answers.extend(items.into_iter().map(|item| {
            Answer {
                pool: pool.name().into(),
                item: item.clone(),
                result: rendered
                    .as_ref()
                    .and_then(|rendered| rendered.host.describe(item)),
                setters: provenance.setters(item).to_vec(),
            }
        }));
    }

    let mut places = places(&state, &answers).into_iter();
    match args.output {
        Some(format) => {
            let items: Vec<_> = answers
                .iter()
                .map(|answer| answer_json(answer, &mut places))
                .collect();
            output.page.data(format, &json!({"items": items}));
        }
        None if answers.is_empty() => anyhow::bail!(
            "no MachineConfig of a pool sets {:?}; kubectl mco render lists all that a pool has",
            args.what
        ),
        None => answers
            .iter()
            .for_each(|answer| print(&mut output.page, answer, &mut places)),
    }
    Ok(answers.is_empty().into())
}

fn matches(item: &Item, what: &str) -> bool {
    let at_or_below =
        |path: &str| what.starts_with('/') && std::path::Path::new(path).starts_with(what);
    let is_unit =
        |name: &str| name == what || name.rsplit_once('.').is_some_and(|(stem, _)| stem == what);
    what == item.kind()
        || what == item.name()
        || match item {
            Item::Path(path) => at_or_below(path) || path.rsplit('/').next() == Some(what),
            Item::Unit(unit) | Item::Dropin(unit, _) => {
                is_unit(unit) || at_or_below(&format!("/etc/systemd/system/{}", item.name()))
            }
            Item::KernelArgument(argument) => {
                what == "kernelArguments" || argument.split('=').next() == Some(what)
            }
            Item::SshKey(user, key) => {
                user == what || key == what || key.split(' ').any(|word| word == what)
            }
            _ => false,
        }
}

/// The file and the line of each setter of each answer.
type Place<'a> = (Option<&'a str>, Option<usize>);

fn places<'a>(state: &'a State, answers: &[Answer]) -> Vec<Place<'a>> {
    let setters = answers.iter().flat_map(|answer| &answer.setters);
    let fields: Vec<_> = setters
        .filter_map(|setter| {
            Some((
                state.manifests.get(Kind::MachineConfig, &setter.config)?,
                &setter.field,
            ))
        })
        .collect();
    fields
        .iter()
        .map(|(object, _)| object.file())
        .zip(Object::lines(fields.iter().copied()))
        .collect()
}

fn answer_json<'a>(answer: &Answer, places: &mut impl Iterator<Item = Place<'a>>) -> Value {
    let setter = |(setter, (file, line)): (&Setter, Place)| json!({"machineConfig": setter.config, "field": setter.field.to_string(), "file": file, "line": line, "sets": setter.attributes});
    json!({
        "pool": answer.pool, "item": item_json(&answer.item), "result": answer.result.as_ref().map(|result| &result.attributes),
        "setBy": answer.setters.iter().zip(places).map(setter).collect::<Value>(),
    })
}

fn print<'a>(page: &mut Page, answer: &Answer, places: &mut impl Iterator<Item = Place<'a>>) {
    let result = answer
        .result
        .as_ref()
        .map(attributes_text)
        .filter(|text| !text.is_empty())
        .map(|text| format!(": {text}"));
    page.gap();
    page.spans(&[
        (Style::Bold, &answer.item.to_string()),
        (
            Style::Plain,
            &format!(" in pool {}{}", answer.pool, result.unwrap_or_default()),
        ),
    ]);
    let row = |(setter, (file, line)): (&Setter, Place)| {
        let says = setter.attributes.iter().map(|(attribute, by)| match by {
            Some(by) => format!("{attribute} (overridden by {by})"),
            None => attribute.clone(),
        });
        let says = Some(says.collect::<Vec<_>>().join(", ")).filter(|says| !says.is_empty());
        let is_overridden =
            !setter.attributes.is_empty() && setter.attributes.values().all(Option::is_some);
        let place = [file.map(str::to_owned), line.map(|line| line.to_string())]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(":");
        (
            if is_overridden {
                Style::Dim
            } else {
                Style::Plain
            },
            vec![
                setter.config.clone(),
                format!("sets {}", says.as_deref().unwrap_or("it")),
                place,
            ],
        )
    };
    page.table(
        "  ",
        &answer
            .setters
            .iter()
            .zip(places)
            .map(row)
            .collect::<Vec<_>>(),
    );
}
