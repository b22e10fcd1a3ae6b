//! Prepares the cluster for `docs/tutorial.md`, in which the reader runs the commands.

use std::fs;
use std::os::unix::fs::symlink;

use mco_crds::names::MASTER;
use mco_tests::binary;

use crate::cluster::DemoCluster;
use crate::terminal::{heading, say, shell_quote};

/// Writes a script that points a shell at the cluster, and tells the reader to run it.
pub(crate) async fn prepare(cluster: &DemoCluster) -> anyhow::Result<()> {
    let plane = &cluster.sandbox.plane;
    cluster.sandbox.rolled_out(MASTER, "").await?;

    let programs = plane.folder().join("bin");
    fs::create_dir(&programs)?;
    // Under this name, `oc` behaves as `kubectl` does.
    symlink(plane.client_program(), programs.join("kubectl"))?;
    symlink(binary("kubectl-mco")?, programs.join("kubectl-mco"))?;

    // The reader works in a folder that shows the hosts, and none of the logs and keys.
    let working_folder = plane.folder().join("tutorial");
    fs::create_dir(&working_folder)?;
    symlink("../hosts", working_folder.join("hosts"))?;

    let folder = shell_quote(&plane.folder().to_string_lossy());
    let kubeconfig = shell_quote(&plane.kubeconfig("admin").to_string_lossy());
    let script = format!(
        "export KUBECONFIG={kubeconfig}\n\
         export KUBECACHEDIR={folder}/client-cache\n\
         export PATH={folder}/bin:\"$PATH\"\n\
         cd {folder}/tutorial\n"
    );
    fs::write(plane.folder().join("activate"), script)?;

    heading("The tutorial")?;
    say(&format!(
        "The cluster stays up until you press Ctrl-C. In another terminal, run this line and \
         follow docs/tutorial.md:\n\
         \n  source {folder}/activate"
    ))
}
