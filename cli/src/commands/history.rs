//! `history`: which configs has this pool had?

use mco_render::plan::{Plan, Policy};
use serde_json::{Value, json};

use crate::input::ClusterArgs;
use crate::output::{Format, Output, Style, listing};

/// List the configs that a pool has had, newest first, and what each changed
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
    /// Print the list as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let state = cluster.read(false, output)?;
    let pool = state.pool(&args.pool)?;
    let record = state.record(&pool).record;
    let mut configs: Vec<_> = record
        .history
        .iter()
        .map(|entry| (entry.config.clone(), entry.at))
        .collect();
    // The target and a config that it stands in for come first, whether or not they were rolled out in full.
    for name in [&record.target, &record.wanted]
        .into_iter()
        .filter(|name| !name.is_empty())
    {
        let finished = configs.extract_if(.., |(config, _)| config == name).next();
        configs.insert(0, finished.unwrap_or((name.clone(), None)));
    }

    let policy = Policy::new(&Default::default());
    let (mut rows, mut data) = (
        vec![(
            Style::Dim,
            ["CONFIG", "ROLLED OUT", "STATE", "CHANGED"]
                .map(String::from)
                .into(),
        )],
        Vec::new(),
    );
    for (index, (name, at)) in configs.iter().enumerate() {
        let (own, before) = (
            state.stored(name),
            configs
                .get(index + 1)
                .and_then(|(earlier, _)| state.stored(earlier)),
        );
        let (style, word) = match own {
            None => (Style::Dim, "deleted"),
            _ if *name == record.target => (Style::Bold, "target"),
            _ if record.rejection(name).is_some() => (Style::Red, "rejected"),
            _ => (Style::Plain, "earlier"),
        };
        let plan = before
            .zip(own)
            .map(|(before, own)| Plan::new(&before, &own, &policy));
        let changed: Vec<_> = plan
            .iter()
            .flat_map(|plan| plan.changes())
            .map(|change| change.item.to_string())
            .collect();
        let at = at.map(|at| at.to_string());
        data.push(json!({"config": name, "rolledOut": at, "state": word, "changed": changed}));
        rows.push((
            style,
            vec![
                name.clone(),
                at.unwrap_or("-".into()),
                word.into(),
                listing(&changed, 3),
            ],
        ));
    }
    match args.output {
        Some(format) => output.page.data(
            format,
            &json!({"pool": args.pool, "configs": Value::from(data), "lastGood": record.last_good(), "rejected": record.rejected}),
        ),
        None => output.page.table("", &rows),
    }
    Ok(0)
}
