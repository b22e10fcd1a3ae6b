//! `explain` shows which MachineConfigs set something, and which of them override which.

mod print;
mod search;

use anyhow::bail;

use self::print::{ExplainJson, print_explanation};
use self::search::find_explanations;
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs};
use crate::output::{Format, Output};

const EXAMPLES: &str = "\
Examples:
  kubectl mco explain /etc/chrony.conf
  kubectl mco explain --pool worker -f manifests/ hugepages";

/// Show which NodeConfigs and MachineConfigs set something, in the files or, with no -f, in the
/// cluster. Exits 1 if none does
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A path or a directory above some, a unit, a kernel argument, a user, a sysctl, an
    /// extension, a package, a hook, or a field such as osImageURL
    what: String,
    /// Only this pool [default: all]
    #[arg(short, long)]
    pool: Option<String>,
    #[command(flatten)]
    files: FileArgs,
    /// Print the answer as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let snapshot = args.files.read_files_or_cluster(cluster, output)?;
    output.fail_on_errors()?;
    let pools = match &args.pool {
        Some(name) => vec![snapshot.pool(name)?],
        None => snapshot.pools().collect(),
    };

    let explanations = find_explanations(&snapshot, &pools, &args.what, &mut output.problems);

    match args.output {
        Some(format) => output.page.data(format, &ExplainJson::new(&explanations))?,
        None if explanations.is_empty() => bail!(
            "no config of a pool sets {:?}; kubectl mco render lists all that a pool has",
            args.what
        ),
        None => {
            for explanation in &explanations {
                print_explanation(&mut output.page, explanation);
            }
        }
    }
    if explanations.is_empty() {
        Ok(Exit::Failure)
    } else {
        Ok(Exit::Success)
    }
}
